"""The 8-bit floats, against PyTorch."""

import math

import ml_dtypes
import numpy as np
import pytest
import torch
from backends import on_both, on_cpu
from fusions import define, run
from torch.testing import assert_close

import frit
from frit import DataType, FusionDefinition

pytestmark = on_both

FORMATS = {torch.float8_e4m3fn: DataType.Float8_e4m3fn, torch.float8_e5m2: DataType.Float8_e5m2}
each_format = pytest.mark.parametrize("dtype", FORMATS)


def every_value(dtype):
    return torch.arange(256, dtype=torch.uint8).view(dtype)


def randn(*shape, dtype, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def assert_same(got, wanted):
    """Bit for bit, but for which NaN it is."""
    assert got.dtype == wanted.dtype
    got, wanted = got.double(), wanted.double()
    assert_close(got, wanted, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(got.signbit() | got.isnan(), wanted.signbit() | wanted.isnan())


def narrowed(x, dtype):
    """Older versions of PyTorch give NaN beyond the range of e4m3fn, and do not saturate."""
    return (x.float().clamp(-448, 448) if dtype == torch.float8_e4m3fn else x).to(dtype)


@each_format
def test_every_value_widens_as_in_pytorch(evaluate, dtype):
    x = every_value(dtype)
    targets = DataType.Half, DataType.BFloat16, DataType.Float, DataType.Double
    for got in evaluate(lambda ops, x: tuple(ops.cast(x, to) for to in targets), x):
        assert_same(got, x.to(got.dtype))


@each_format
def test_every_value_and_every_tie_narrows_as_in_pytorch(evaluate, dtype):
    values = every_value(dtype).float()
    values = values[values.isfinite()].sort().values
    steps = torch.cat([values, (values[1:] + values[:-1]) / 2, values[[0, -1]] * (1 + 1 / 14)])
    steps = torch.cat([steps, torch.tensor([464, 480, 61440, 1e30, 1e-45, math.inf, math.nan])])
    x = torch.cat([steps, *(steps.nextafter(torch.tensor(end)) for end in (-math.inf, math.inf))])
    x = torch.cat([x, -x])
    got = evaluate(lambda ops, x: ops.cast(x, FORMATS[dtype]), x)
    assert torch.equal(got.view(torch.uint8), narrowed(x, dtype).view(torch.uint8))


@on_cpu
@each_format
@pytest.mark.parametrize("source", [torch.float16, torch.bfloat16, torch.int16, *FORMATS])
def test_every_value_of_a_narrow_dtype_converts_as_in_pytorch(dtype, source):
    is_byte = source.itemsize == 1
    x = every_value(source) if is_byte else torch.arange(65536).short().view(source)
    assert_same(run(lambda ops, x: ops.cast(x, FORMATS[dtype]), x), narrowed(x, dtype))


@each_format
def test_constants_round_as_tensors_do(evaluate, dtype):
    numbers = [0.3, -0.0, 17.0, 2.0**-10, 1.5 * 2.0**-9, -448, math.nan]
    got = evaluate(
        lambda ops, x: ops.cat([ops.full([1], number, FORMATS[dtype]) for number in numbers]),
        torch.ones(1),
    )
    assert_same(got, torch.tensor(numbers).to(dtype))


@each_format
def test_it_is_moved_as_it_is_and_computed_in_float32(evaluate, dtype):
    x, rows = randn(5, 40, dtype=dtype), torch.tensor([4, 0, 4])
    moved, gathered, scaled, total, is_more = evaluate(
        lambda ops, x, rows: (
            ops.where(ops.iota(42) < 30, ops.pad(x, [1, 1], 2), 0.5).T,
            ops.index_select(x, rows, 0),
            x * 2,
            x.max(1),
            x > 0.3,
        ),
        x,
        rows,
    )
    wide = x.float()
    padded = torch.nn.functional.pad(wide, [1, 1], value=2)
    assert_same(moved, torch.where(torch.arange(42) < 30, padded, 0.5).T.to(dtype))
    assert_same(gathered, wide[rows].to(dtype))
    assert_same(total, wide.amax(1).to(dtype))
    assert_close((scaled, is_more), (wide * 2, wide > 0.3))


@on_cpu
def test_numpy_has_them_through_ml_dtypes():
    x = np.linspace(-3, 3, 11).astype(ml_dtypes.float8_e4m3fn)
    fd = define(lambda ops, x: ops.cast(x, DataType.Float8_e5m2), x)
    (got,) = fd.validate([x])
    assert got.dtype == ml_dtypes.float8_e5m2
    np.testing.assert_array_equal(got, x.astype(np.float32).astype(got.dtype))


@pytest.mark.parametrize("rows", [1, 40])
def test_a_product_reads_its_operands_as_bytes(rows):
    a = randn(rows, 64, dtype=torch.float8_e5m2)
    weight = randn(96, 64, dtype=torch.float8_e4m3fn, seed=1)
    fd = define(lambda ops, a, weight: ops.matmul(a, weight.T, dtype=DataType.Float), a, weight)
    assert_close(fd.execute([a, weight])[0], a.float() @ weight.float().T)
    assert fd.explain([a, weight]).intermediate_bytes < weight.numel()


@pytest.mark.parametrize(
    ("row_scale", "column_scale"), [((), ()), ((1,), (1, 1)), ((6, 1), (1, 5))]
)
def test_scaled_mm_scales_rows_and_columns(evaluate, row_scale, column_scale):
    a, b = randn(6, 16, dtype=torch.float8_e4m3fn), randn(5, 16, dtype=torch.float8_e5m2, seed=1).T
    scales = [randn(*shape, dtype=torch.float32, seed=2) for shape in (row_scale, column_scale)]
    bias = randn(5, dtype=torch.bfloat16, seed=3)
    plain, biased = evaluate(
        lambda ops, a, b, first, second, bias: (
            ops.scaled_mm(a, b, first, second)[0],
            ops.scaled_mm(a, b, first, second, 2.0, bias, 0.5, DataType.Float)[0],
        ),
        *(a, b, *scales, bias),
    )
    wanted = a.float() @ b.float() * scales[0] * scales[1]
    assert_close((plain, biased), (wanted.bfloat16(), 2 * wanted + 0.5 * bias.float()))


@on_cpu
def test_mistakes_are_named():
    with FusionDefinition() as fd:
        x = fd.define_tensor([4, 4], dtype=DataType.Float8_e4m3fn)
        scale = fd.define_tensor([])
        with pytest.raises(
            ValueError, match=r"pad: the value is 500, which does not fit float8_e4m"
        ):
            fd.ops.pad(x, [1, 1], 500)
        with pytest.raises(frit.Unsupported, match=r"scale1 has the shape \[4, 2\]"):
            fd.ops.scaled_mm(x, x, fd.define_tensor([4, 2]), scale)
        with pytest.raises(ValueError, match="scaled_mm: cannot broadcast"):
            fd.ops.scaled_mm(x, x, scale, fd.define_tensor([3]))
        with pytest.raises(frit.Unsupported, match="block-scaled results"):
            fd.ops.scaled_mm(x, x, scale, scale, output_block_scale_size=16)
