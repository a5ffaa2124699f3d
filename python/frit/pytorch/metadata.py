"""What tracing recorded about a graph and its nodes: their tensors, dtypes and layouts."""

import math
from typing import Any

import torch
from torch import fx
from torch._functorch._aot_autograd.schemas import ViewAndMutationMeta
from torch._guards import TracingContext
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_leaves

from frit._core import DType
from frit.graph.dtypes import DataType
from frit.pytorch.sizes import constant, has_hint, hint

DATA_TYPES = {getattr(torch, name): DataType(name) for name in DType.__members__}
_FREE_LAYOUT = "frit_free_layout"


def widened(dtype: torch.dtype) -> torch.dtype:
    """The dtype in which arithmetic on `dtype` is done."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def views_and_mutations() -> ViewAndMutationMeta | None:
    """Of the graph that AOTAutograd is compiling. None if it did not come through Dynamo."""
    context = TracingContext.try_get()
    return context.fw_metadata if context else None


def example(node: fx.Node) -> Any:
    """The node's result during tracing: fake tensors, symbolic numbers or None."""
    return node.meta.get("val")


def examples(node: fx.Node) -> list[Any]:
    """The node's results during tracing, whether it has one or several."""
    result = example(node)
    return list(result) if isinstance(result, (list, tuple)) else [result]


def tensors(node: fx.Node) -> list[torch.Tensor]:
    """The fake tensors among the node's results."""
    return [x for x in examples(node) if isinstance(x, torch.Tensor)]


def is_plain_tensor(x: Any) -> bool:
    """A subclass other than `Parameter` may run code of its own."""
    return type(x) in (torch.Tensor, torch.nn.Parameter)


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor)]


def add_before(node: fx.Node, target: Any, *args: Any, **options: Any) -> fx.Node:
    """Adds a call, with an example of its result, and with what else is known of `node`."""
    with node.graph.inserting_before(node):
        added = node.graph.call_function(target, args, options)
    with tensors(node)[0].fake_mode:  # type: ignore[attr-defined]
        added.meta = {**node.meta, "val": target(*fx.map_arg(args, example), **options)}
    added.meta.pop("tensor_meta", None)
    return added


def is_backward(node: fx.Node) -> bool:
    """Whether autograd made the node, and not the user's program."""
    return bool(node.meta.get("partitioner_tag") == "is_backward")


def why_unreadable(x: torch.Tensor) -> str | None:
    """The reason, if Frit cannot take `x` as an input or make it as an output."""
    if x.device.type not in ("cpu", "cuda"):
        return f"Frit has no back end for the device {x.device.type}"
    if x.is_cuda and torch.version.hip is not None:
        return "Frit has no back end for AMD's GPUs"
    if x.dtype not in DATA_TYPES:
        return f"Frit has no dtype for {x.dtype}"
    if x.layout != torch.strided:
        return f"Frit reads strided tensors, not {x.layout}"
    if x._is_zerotensor():
        return "the values of an operand are not those in its memory"
    return None


def is_lazy(x: torch.Tensor) -> bool:
    """Whether it is a negated or conjugated view. Frit can read one, but not write one."""
    return x.is_neg() or x.is_conj()


def stride_order(x: torch.Tensor) -> list[int]:
    """The rank of each axis by stride, 0 for the innermost."""

    # Where strides tie, the axis of extent 1 is the inner one.
    def depth(axis: int) -> tuple[int, bool, int]:
        return hint(x.stride(axis)), hint(x.shape[axis]) != 1, -axis

    inner_first = sorted(range(x.ndim), key=depth)
    return [inner_first.index(axis) for axis in range(x.ndim)]


def memory_order(x: torch.Tensor) -> tuple[int, ...]:
    """The axes from outermost to innermost."""
    return tuple(sorted(range(x.ndim), key=stride_order(x).__getitem__, reverse=True))


def free_layout(node: fx.Node) -> None:
    """Releases its result from the strides that it was traced with."""
    node.meta[_FREE_LAYOUT] = True


def has_free_layout(node: fx.Node) -> bool:
    return _FREE_LAYOUT in node.meta


def has_gaps(x: torch.Tensor) -> bool:
    """Whether `x` skips or repeats elements of its storage."""
    extents = [hint(extent) for extent in x.shape]
    expected = 1
    for stride, extent in sorted(zip(map(hint, x.stride()), extents, strict=True)):
        if extent != 1 and stride != expected:
            return 0 not in extents
        expected *= extent
    return False


def is_dense(x: torch.Tensor) -> bool:
    """Whether `x` fills its storage from the start, as a tensor that Frit allocates does."""
    return 0 in map(hint, x.shape) or (not has_gaps(x) and constant(x.storage_offset()) == 0)


def is_row_major(x: torch.Tensor) -> bool:
    """In the call that was traced."""
    axes = [axis for axis in memory_order(x) if hint(x.shape[axis]) != 1]
    return is_dense(x) and axes == sorted(axes)


def storage_of(x: torch.Tensor) -> StorageWeakRef:
    """A key that is the same for a tensor and its views."""
    return StorageWeakRef(x.untyped_storage())


def example_bytes(node: fx.Node) -> int:
    """Of its results in the call that was traced, leaving out any whose size depends on data."""
    known = (x for x in tensors(node) if all(map(has_hint, x.shape)))
    return sum(math.prod(map(hint, x.shape)) * x.element_size() for x in known)


def static_bytes(x: torch.Tensor) -> int:
    """The size of `x`, or 0 if that varies from call to call."""
    return math.prod(constant(extent) or 0 for extent in x.shape) * x.element_size()
