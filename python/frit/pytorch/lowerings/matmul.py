"""GEMMs. Tracing turns `linear`, `matmul` and `einsum` into these."""

import functools
from dataclasses import replace

import torch
from torch import fx

from frit.graph.values import Tensor
from frit.pytorch.builder import Builder, Number, Value
from frit.pytorch.devices import is_for_gpu
from frit.pytorch.lowerings.registry import Kind, lowers, lowers_checked
from frit.pytorch.metadata import DATA_TYPES, is_inexact, tensors, widened
from frit.pytorch.schemas import aten
from frit.pytorch.standalone import has_pytorch


def why_pytorch_multiplies(node: fx.Node) -> str | None:
    """For any operator that is made of GEMMs."""
    of_operand_dtype = node.all_input_nodes[0] if node.target is aten._int_mm.default else node
    dtype = tensors(of_operand_dtype)[0].dtype
    if not is_inexact(dtype) and dtype != torch.int8:
        return "Frit multiplies only floating-point, complex and int8 matrices"
    if is_for_gpu(node):
        return "PyTorch's product is tuned for each GPU"
    if has_pytorch() and _has_matrix_unit(dtype):
        return f"PyTorch's product is faster, since it uses this CPU's AMX for {dtype}"
    return None


def _has_matrix_unit(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    if dtype == torch.float16:
        return bool(torch.cpu._is_amx_fp16_supported())
    return dtype in (torch.bfloat16, torch.int8) and bool(torch.cpu._is_amx_tile_supported())


def _accumulator(b: Builder, x: Value, y: Value) -> Tensor:
    """``x @ y``, before it is rounded to a half."""
    wide = DATA_TYPES[widened(b.result.dtype)]
    return b.ops.matmul(b.rounded(x).tensor, b.rounded(y).tensor, dtype=wide)


def _scaled(b: Builder, x: Tensor, factor: Number) -> Tensor:
    if isinstance(factor, (int, float)) and factor == 1:
        return x
    return x * b.scalar(factor, widened(b.result.dtype))


_lowers_gemm = functools.partial(lowers, Kind.EXACT, declines=why_pytorch_multiplies)


@_lowers_gemm(aten.mm.default, aten.bmm.default, aten.mv.default, aten.dot.default)
def _gemm(b: Builder, x: Value, y: Value) -> Value:
    return b.rounded(b.computed(_accumulator(b, x, y)))


@_lowers_gemm(aten.vdot.default)
def _conjugating_dot(b: Builder, x: Value, y: Value) -> Value:
    return _gemm(b, replace(x, tensor=b.ops.conj(x.tensor)), y)


@_lowers_gemm(aten.addmm.default, aten.baddbmm.default, aten.addmv.default)
def _gemm_with_bias(
    b: Builder, bias: Value, x: Value, y: Value, *, beta: Number = 1, alpha: Number = 1
) -> Value:
    """With a `beta` of 0 the bias is ignored, even where it is NaN."""
    total = _scaled(b, _accumulator(b, x, y), alpha)
    if not (isinstance(beta, (int, float, complex)) and beta == 0):
        total = total + _scaled(b, b.widen(b.broadcastable(b.rounded(bias))), beta)
    return b.rounded(b.computed(total))


@_lowers_gemm(aten._int_mm.default)
def _integer_gemm(b: Builder, x: Value, y: Value) -> Value:
    return b.computed(_accumulator(b, x, y))


@_lowers_gemm(aten._weight_int8pack_mm.default)
def _gemm_with_int8_weight(b: Builder, x: Value, levels: Value, scales: Value) -> Value:
    """`levels` is [N, K], with a scale for each row."""
    weight = b.held_as(b.permute(levels, [1, 0]), torch.float32)
    sums = b.ops.matmul(b.widen(b.rounded(x)), weight)
    return b.rounded(b.computed(sums * b.widen(b.rounded(scales))))


def _declines_groups(node: fx.Node) -> str | None:
    rows, matrices, *rest = (x for operand in node.all_input_nodes for x in tensors(operand))
    if (rows.ndim, matrices.ndim, len(rest)) != (2, 3, 1) or tensors(node)[0].dtype != rows.dtype:
        return "Frit groups only the rows of one matrix, with no bias and no other dtype"
    return why_pytorch_multiplies(node)


@lowers_checked(Kind.EXACT, aten._grouped_mm.default, declines=_declines_groups)
def _grouped_gemm(b: Builder, x: Value, y: Value, offs: Value, *_: object, **__: object) -> Value:
    product = b.ops.grouped_mm(b.rounded(x).tensor, b.rounded(y).tensor, offs.tensor)
    return Value(product, b.result.shape, b.result.dtype)
