"""PyTorch's OpInfo samples, as functions of flat lists of tensors.

Importing this changes PyTorch's global settings, so pytest's process must not.
"""

import copy
import random
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import OpInfo
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import TreeSpec, tree_flatten, tree_leaves, tree_unflatten

from frit.pytorch.lowerings import Kind, lowering_of
from frit.pytorch.metadata import is_inexact

DTYPES = (torch.float32, torch.bfloat16, torch.int64, torch.bool, torch.complex64)

# Their softmax saturates, and eager's own gradient errs by more than its size. Their results are
# compared, and so are their gradients in float32.
NOISY_GRADIENTS = ("nn.functional.multi_head_attention_forward bfloat16",)


@dataclass(frozen=True)
class Sample:
    info: OpInfo
    name: str
    # The leaves of (input, args, kwargs), and their tree.
    leaves: list
    spec: TreeSpec
    # The ATen operators that eager calls.
    operators: set = field(default_factory=set)
    # The positions of the results that are views. Only what reads a view makes Frit compute it.
    views: tuple[int, ...] = ()
    # The gradients of the floating-point results, if those of the operands are to be compared.
    upstream: tuple[torch.Tensor, ...] = ()

    def tensors(self) -> list[torch.Tensor]:
        """New ones, with the same strides and the same sharing of memory."""
        return copy.deepcopy([*filter(torch.is_tensor, self.leaves), *self.upstream])

    def results(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        given = iter(tensors)
        leaves = [next(given) if torch.is_tensor(x) else x for x in self.leaves]
        first, args, kwargs = tree_unflatten(leaves, self.spec)
        # Frit takes an offset into memory only for what the graph computes.
        if self.info.name.startswith("as_strided") and "partial" not in self.info.full_name:
            first = first.clone()
        results = list(filter(torch.is_tensor, tree_leaves(self.info(first, *args, **kwargs))))
        if self.info.name == "topk":
            return _without_ties(first, results, *args[1:], **kwargs)
        if self.info.name in ("sort", "argsort") and not kwargs.get("stable"):
            return _without_ties(first, results, *args[:1], dim=kwargs.get("dim"))
        return results

    def gradients(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        if not self.upstream:
            return []
        *operands, upstream = tensors
        with torch.enable_grad():
            leaf = operands[0].detach().requires_grad_()
            result = self.results([leaf, *(x.clone() for x in operands[1:])])[0]
            return [x.detach() for x in torch.autograd.grad(result, leaf, upstream)]

    def in_float64(self) -> "Sample":
        def widen(x):
            dtype = x.dtype if torch.is_tensor(x) else x
            if not isinstance(dtype, torch.dtype) or not is_inexact(dtype):
                return x
            wide = torch.complex128 if dtype.is_complex else torch.float64
            return x.to(wide) if torch.is_tensor(x) else wide

        leaves, upstream = list(map(widen, self.leaves)), tuple(map(widen, self.upstream))
        return replace(self, leaves=leaves, upstream=upstream)

    @property
    def has_definite_values(self) -> bool:
        is_random = any(torch.Tag.nondeterministic_seeded in op.tags for op in self.operators)
        return not (is_random or self.info.has_nondeterministic_output)


def _without_ties(x, results, axis=-1, largest=True, is_sorted=True, *, dim=None):
    """An unstable sort may order equal elements in any way. So in the place of its indices, this
    gives the elements that they name, and whether any of them repeats."""
    *values, indices = results
    axis = axis if dim is None else dim
    order = indices.sort(axis).values
    repeats = order.diff(dim=axis).eq(0).any() if x.ndim else order != 0
    elements = [*values, x.gather(axis, indices)]
    return [*(y if is_sorted else y.sort(axis).values for y in elements), repeats]


class _Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operators = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.operators.add(operator)
        return operator(*args, **(kwargs or {}))


def _kind(operator) -> Kind | None:
    """Tracing turns an operator that works in place into its namesake."""
    name = operator.overloadpacket.__name__
    if torch.Tag.inplace in operator.tags:
        operator = getattr(getattr(torch.ops.aten, name[:-1], None), operator._overloadname, None)
    return lowering.kind if (lowering := lowering_of(operator)) else None


def _with_gradient(sample: Sample, result: torch.Tensor) -> Sample:
    """Where that takes an operator which exists for gradients, and so has no OpInfo; and for a
    complex operand, whose gradient takes lazy conjugates."""
    if not (sample.info.supports_autograd and is_inexact(result.dtype)):
        return sample
    if sample.name.startswith(NOISY_GRADIENTS):
        return sample
    noise = torch.randn(result.shape, dtype=result.dtype if result.is_complex() else None)
    candidate = replace(sample, upstream=(noise.to(result.dtype),))
    tensors = candidate.tensors()
    try:
        with _Recorder() as recorder:
            candidate.gradients(tensors)
    except RuntimeError:  # Eager has no gradient for it.
        return sample
    is_new = any("backward" in op.__name__ and lowering_of(op) for op in recorder.operators)
    return candidate if is_new or tensors[0].is_complex() else sample


def all_samples(info: OpInfo, dtype: torch.dtype) -> list[Sample]:
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    samples = []
    for number, given in enumerate(info.sample_inputs("cpu", dtype)):
        name = f"{info.full_name} {str(dtype).removeprefix('torch.')} #{number}"
        samples.append(Sample(info, name, *tree_flatten((given.input, given.args, given.kwargs))))
    return samples


def claimed(samples: list[Sample]) -> Iterator[Sample]:
    """Those that call an operator which the backend claims, with what running them has shown."""
    for bare in samples:
        if any(torch.is_tensor(x) and x.layout != torch.strided for x in bare.leaves):
            continue
        tensors = bare.tensors()
        # As in tracing, which has decompositions of its own for `interpolate` and a few others.
        with enable_python_dispatcher(), _Recorder() as recorder:
            results = bare.results(tensors)
        kinds = {_kind(operator) for operator in recorder.operators}
        is_only_views = kinds == {Kind.VIEW}
        # A view beside an operator that stays in PyTorch, as in `svd`, leaves Frit nothing to do.
        if results and (is_only_views or kinds - {Kind.VIEW, None}):
            views = tuple(i for i, x in enumerate(results) if x._is_view() or is_only_views)
            sample = replace(bare, operators=recorder.operators, views=views)
            is_differentiable = tensors and sample.has_definite_values
            yield _with_gradient(sample, results[0]) if is_differentiable else sample


def groups() -> list[tuple[OpInfo, torch.dtype]]:
    """Each OpInfo, in each dtype that it supports. Jiterator needs a GPU."""
    infos = [info for info in op_db if not info.name.startswith("jiterator")]
    return [
        (info, dtype) for info in infos for dtype in DTYPES if info.supports_dtype(dtype, "cpu")
    ]
