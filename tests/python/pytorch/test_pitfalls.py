"""The kinds of program on which fusion compilers are known to have returned wrong results."""

import math

import pytest
import torch
import torch.nn.functional as F
from agreement import EXACTLY, assert_agrees, assert_fused, floats, noise, static_and_dynamic


@static_and_dynamic
def test_a_cat_of_a_tensors_own_pieces_is_not_taken_for_the_tensor(dynamic):
    def fn(x):
        a, b, c = x.split([2, 2, x.shape[1] - 4], dim=1)
        top, bottom = x[:1], x[1:]
        orders = [b, a, c], [a, a, c], [c, b, a], [a, b, c]
        return *(torch.cat(order, 1) for order in orders), torch.cat([bottom, top])

    assert_fused(fn, floats((3, 6, 17)), floats((5, 9, 4)), dynamic=dynamic, **EXACTLY)


@static_and_dynamic
def test_an_axis_of_one_element_is_padded_and_not_broadcast(dynamic):
    def fn(x):
        total = x.sum(0, keepdim=True)
        return (
            F.pad(x, (17, 2, 1, 0), value=9),
            F.pad(total, (0, 0, 2, 3)) + 1,
            F.pad(x[:1], (0, 1)),
        )

    assert_fused(fn, floats((1, 1)), floats((6, 1)), floats((1, 19)), dynamic=dynamic)


@static_and_dynamic
def test_a_tensor_is_concatenated_with_itself(dynamic):
    def fn(x, angle):
        thrice = torch.cat([angle.sin()] * 3, -1)
        return x.transpose(0, 1) * torch.cat([thrice, thrice.flip(-1)], -1).roll(1, -1)

    calls = floats((5, 2, 18), (5, 3)), floats((9, 4, 96), (9, 16))
    assert_fused(fn, *calls, dynamic=dynamic)


@static_and_dynamic
def test_a_negative_pad_crops_the_operands_of_a_product(dynamic):
    def fn(x, w):
        return F.pad(x.tanh(), (-4, 1, 2, -1), value=0.5) @ F.pad(w, (-1, -1, 0, -3))

    calls = floats((3, 21), (21, 9)), floats((18, 7), (7, 35))
    assert_fused(fn, *calls, dynamic=dynamic, rtol=1e-4, atol=1e-4)


def test_the_last_tile_of_a_result_writes_nothing_beside_it():
    def fn(x, y, sums, products):
        sums.copy_(F.pad(x.transpose(0, 2), (0, 0, 1, 0), value=2).sum(1))
        products.copy_(x[0].t() @ y)

    def fenced(rows, columns):
        """A window of a larger tensor, whose other elements must stay as they are."""
        fences.append(torch.full((rows + 2, columns + 40), -7.0))
        return fences[-1][1:-1, 3 : 3 + columns]

    def inputs(m, k, n):
        return lambda: (noise(m, k, n), noise(k, m, seed=1), fenced(n, m), fenced(n, m))

    fences = []
    assert_agrees(fn, inputs(17, 5, 33), inputs(67, 9, 3), dynamic=True, rtol=1e-4, atol=1e-4)
    for fence in fences:
        fence[1:-1, 3:-37] = -7
        assert (fence == -7).all()


@pytest.mark.parametrize(("dtype", "sign"), [(torch.uint8, 1), (torch.int8, -1), (torch.int16, 1)])
def test_the_unused_lanes_of_a_vector_never_win_an_extremum(dtype, sign):
    def fn(x):
        return x.min(1), x.max(1), x.amin(0), x.argmax(0), x.argmin()

    def inputs(length):
        """No element is 0, and each position holds the extremes of some row."""
        steps = torch.arange(length)
        return lambda: ((sign * ((steps[:, None] + steps) % length + 20)).to(dtype),)

    assert_fused(fn, *map(inputs, (2, 7, 31, 33, 63, 65, 100)), dynamic=True)


@static_and_dynamic
def test_a_later_call_may_have_any_offset_and_alignment(dynamic):
    def fn(x):
        return x[1:, 16:], x[:, 3:35] * x[:, 32:], x.sum(1)

    def at(offset):
        return lambda: (noise(300)[offset : offset + 192].view(3, 64),)

    assert_fused(fn, *map(at, (0, 5, 16, 2, 108)), dynamic=dynamic, rtol=1e-5, atol=1e-5)


@static_and_dynamic
def test_an_expanded_tensor_is_resized_as_if_it_were_dense(dynamic):
    def fn(x, y):
        return F.pad(x, (2, 1, 1, 0), value=3) * F.pad(y, (0, 3, 0, 1)), torch.cat([x, y], 1) + 1

    def expanded_from(*shape):
        return lambda: (noise(*shape).expand(4, 18), noise(4, 18, seed=1))

    calls = expanded_from(4, 1), expanded_from(18), expanded_from(1), expanded_from(4, 18)
    assert_fused(fn, *calls, dynamic=dynamic)


@static_and_dynamic
def test_a_scatter_does_not_write_through_an_expanded_tensor(dynamic):
    def fn(column, index, updates):
        wide = column.cos().expand(-1, 6)
        spread = index.expand_as(updates)
        added = wide.index_add(1, index, updates), wide.scatter_add(1, spread, updates)
        return *added, column.expand(-1, 6).index_fill(1, index, 9), wide + 1

    def inputs():
        return noise(7, 1), torch.tensor([5, 1, 5, 0]), noise(7, 4, seed=1)

    assert_fused(fn, inputs, dynamic=dynamic)


@static_and_dynamic
def test_a_normalisation_spans_axes_of_one_element(dynamic):
    def fn(x):
        y = x.sigmoid()
        return y / y.sum((1, 2, 3), keepdim=True), y - y.mean((0, 2), keepdim=True), y.softmax(2)

    assert_fused(fn, floats((3, 40, 1, 33)), floats((1, 1, 1, 700)), dynamic=dynamic)


def test_offsets_pass_32_bits():
    # Only the pages that are touched take memory.
    far = torch.empty(2**32 + 100, dtype=torch.int8).as_strided((33, 2), (1, 2**32 + 7))
    far.copy_(noise(33, 2, dtype=torch.int8))
    compiled = torch.compile(lambda x: (x.flip(1) + 1, x.amax(1), x.sum(0)), backend="frit")
    torch.testing.assert_close(compiled(far), (far.flip(1) + 1, far.amax(1), far.sum(0)))


def test_counts_pass_32_bits():
    rows, row = 2**20 + 3, torch.arange(4099, dtype=torch.int32) % 5
    total = torch.compile(lambda x: x.expand(rows, -1).sum(), backend="frit")(row)
    assert total == rows * row.sum() > 2**32


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64], ids=str)
def test_a_nan_in_any_lane_survives_an_extremum(dtype):
    def fn(x, y):
        pairs = torch.maximum(x, y), torch.minimum(y, x), x.clamp(-1, 1), y.clamp(min=x), x.relu()
        return *pairs, x.amax(0), x.amin(1), x.max(1), x[1:, 1:].max()

    def inputs():
        x = noise(41, 37, dtype=dtype)
        x[-1], x[-2] = math.inf, -math.inf
        x[:37].fill_diagonal_(math.nan)
        return x, noise(41, 37, dtype=dtype, seed=1)

    assert_fused(fn, inputs, **EXACTLY)


def test_a_softmax_of_huge_scores_subtracts_the_maximum_that_it_found():
    """If `x * gain - maximum` became one fused multiply-add, it would not be 0 at the maximum."""

    def fn(x, gain):
        scores = x * gain
        return scores.softmax(0), scores.log_softmax(1).exp(), (x * 3.3e20 + x).softmax(1)

    def inputs(gain):
        return lambda: (noise(19, 45), torch.tensor(gain))

    assert_fused(fn, inputs(1.7e12), inputs(-9.1e29), **EXACTLY)


def test_a_variance_is_accurate_at_any_mean_and_scale():
    def fn(x):
        return x.std(0), x.std(1, correction=0), torch.std_mean(x)[0]

    def inputs(scale, mean):
        return lambda: (noise(130, 70) * scale + mean,)

    calls = inputs(1, -3e6), inputs(1e-3, 900), inputs(1e33, 0), inputs(1e-33, 0)
    assert_fused(fn, *calls, rtol=1e-5, atol=0)


def test_a_cast_to_a_narrower_dtype_and_back_is_kept():
    def fn(x):
        narrower = (torch.float32, torch.float16, torch.bfloat16, torch.int32, torch.bool)
        wrapped = (x * 40).long().to(torch.int8).long()
        return *(x.float().to(dtype).double() - x for dtype in narrower), wrapped

    assert_fused(fn, lambda: (noise(35, 3, dtype=torch.float64).t() / 7,), **EXACTLY)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int32, torch.int64], ids=str)
def test_the_lowest_integer_divided_by_minus_one_wraps(dtype):
    """The processor traps on this, and may in eager PyTorch, so the results are written out."""

    def fn(x, y):
        return x // y, x.div(y, rounding_mode="trunc"), x % y, x.fmod(y), x // -1

    lowest = torch.iinfo(dtype).min
    x, y = torch.tensor([[lowest, 7, -7] * 7, [-1, -2, 2] * 7], dtype=dtype)
    expected = [lowest, -4, -4], [lowest, -3, -3], [0, -1, 1], [0, 1, -1], [lowest, -7, 7]
    results = torch.compile(fn, backend="frit")(x, y)
    assert [result.tolist() for result in results] == [row * 7 for row in expected]


def test_what_is_updated_and_broadcast_is_updated_once():
    def fn(x, count, row):
        before = x + row * count
        count.mul_(3)
        row.sub_(count)
        return before, x * row + count

    def inputs(rows):
        return lambda: (noise(rows, 24), torch.tensor(1.5), noise(24, seed=1))

    # The larger is shared among threads.
    assert_fused(fn, inputs(2), inputs(20_000), dynamic=True)


@static_and_dynamic
def test_an_update_from_the_same_tensor_reads_its_old_elements(dynamic):
    def fn(x, y):
        x[:, 2:] = x[:, :-2] + 1
        x[:-1] += x[1:].clone()
        y.copy_(y.t().flip(0) * 2)
        return x.flatten() * 1

    calls = floats((3, 40), (5, 5)), floats((300, 200), (260, 260))
    # What reads a partial update is in a later region.
    assert assert_agrees(fn, *calls, dynamic=dynamic).left_to_pytorch == []


def test_a_factor_of_zero_drops_its_term_and_the_other_factor_stays():
    def fn(bias, a, b):
        return (
            torch.baddbmm(bias, a, b, beta=0, alpha=-2).abs(),
            torch.addmv(bias[:, 0], a[0], b[0, :, 0], beta=0, alpha=3),
            torch.addmm(bias, a[0], b[0], beta=0.5, alpha=0.25),
        )

    def inputs():
        bias = torch.tensor([math.inf, math.nan, 1] * 3)[:, None]
        return bias, noise(2, 9, 5), noise(2, 5, 20, seed=1)

    assert_fused(fn, inputs, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_a_product_is_rounded_before_its_epilogue(dtype):
    def fn(a, b, bias):
        return (a @ b).to(dtype).float() - bias, (a.to(dtype) @ b.to(dtype)) * bias

    def inputs(rows):
        """Whole numbers, so that every order of summation gives the same."""
        a, b = (noise(*shape, dtype=torch.int8).float() for shape in ((rows, 200), (200, 21)))
        return lambda: (a, b, noise(21))

    assert_fused(fn, inputs(1), inputs(30), **EXACTLY)
