"""Which rules take complex numbers and 8-bit floats. Any rule that only moves elements does."""

import functools
from typing import Any

import torch
from torch import fx
from torch.utils._python_dispatch import _disable_current_modes

from frit.pytorch.lowerings.registry import Kind
from frit.pytorch.metadata import DATA_TYPES, example, tensors
from frit.pytorch.schemas import argument, aten, is_among, parameters

_MOVING = (Kind.VIEW, Kind.FACTORY, Kind.MOVEMENT, Kind.UPDATE)
_FLOAT8 = (torch.float8_e4m3fn, torch.float8_e5m2)


def _operators(names: str) -> list[object]:
    return [getattr(aten, name) for name in names.split()]


_FOR_COMPLEX = _operators("""
    add sub rsub mul div true_divide neg reciprocal pow addcmul addcdiv lerp
    abs sgn angle complex polar conj_physical _conj_physical
    sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sigmoid sigmoid_backward tanh_backward
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
    eq ne isnan isinf logical_not logical_and logical_or logical_xor
    sum prod mean var std var_mean std_mean linalg_vector_norm norm any all count_nonzero
    cumsum cumprod mm bmm mv dot vdot addmm baddbmm addmv
    scatter scatter_add index_add index_copy index_fill index_put _unsafe_index_put put
    embedding_dense_backward unfold_backward
""")

_FOR_FLOAT8 = _operators("_scaled_mm _scaled_mm_v2 mm")
# Unless they are told to combine.
_WRITES = _operators("scatter index_copy index_fill index_put _unsafe_index_put")


def why_dtype_is_refused(node: fx.Node, kind: Kind) -> str | None:
    dtypes = {x.dtype for operand in (node, *node.all_input_nodes) for x in tensors(operand)}
    makes_e4m3 = any(x.dtype == torch.float8_e4m3fn for x in tensors(node))
    if makes_e4m3 and len(dtypes) > 1 and kind is not Kind.VIEW and not _pytorch_saturates():
        return "Frit saturates float8_e4m3fn, where this version of PyTorch gives NaN"
    if kind in _MOVING or is_among(node, [torch.ops.prims.convert_element_type]):
        return None
    has_complex = any(x.is_complex for x in dtypes) or any(
        isinstance(x, complex) for x in (*node.args, *node.kwargs.values())
    )
    if has_complex and not is_among(node, _FOR_COMPLEX):
        return "Frit lacks this operator for complex numbers"
    if has_complex and is_among(node, (aten.eq, aten.ne)):
        operands: Any = fx.map_arg(node.args[:2], example)
        common = torch.result_type(*operands)
        if common not in DATA_TYPES:
            return f"Frit has no dtype for {common}, in which the operands are compared"
    if dtypes.isdisjoint(_FLOAT8) or is_among(node, _FOR_FLOAT8) or _only_overwrites(node):
        return None
    return "Frit only moves, casts and multiplies 8-bit floats"


@functools.cache
def _pytorch_saturates() -> bool:
    with _disable_current_modes():
        return not torch.tensor(1e3, device="cpu").to(torch.float8_e4m3fn).float().isnan()


def _only_overwrites(node: fx.Node) -> bool:
    names = {x.name for x in parameters(node.target)} & {"accumulate", "reduce"}
    return is_among(node, _WRITES) and not any(argument(node, name) for name in names)
