import pytest
import torch
import torch.nn.functional as F
from agreement import assert_agrees, assert_fused, assigned, noise, table
from backends import on_both

import frit
from frit.pytorch import backend

pytestmark = on_both


def distinct(i, x):
    """Positions along axis 1 of `x` that do not repeat, as eager may write repeats in any order."""
    return (torch.arange(2)[:, None] + i[:1, :1]).expand(x.shape[0], 2, x.shape[2]) % 3


# Each takes x[a, b, c] and i[2, d], which holds 0, 1 and 2 with repeats. Also a, b, c, d >= 3.
CASES = {
    "gather": lambda x, i: (x.gather(1, distinct(i, x)), x.gather(-1, i[None]), x[0].gather(0, i)),
    "index_select": lambda x, i: (x.index_select(1, i[0]), x.index_select(-1, i[0, 0].int())),
    "embedding": lambda x, i: (
        F.embedding(i, x[0]),
        F.embedding(i[0].int(), x[1], padding_idx=1, scale_grad_by_freq=True),
    ),
    "index": lambda x, i: (x[i], x[:, -1 - i[0]], x[..., i.int()]),
    "index_put": lambda x, i: (
        x.index_put((i - 3,), x[:1, :1], accumulate=True),
        x.index_put((torch.arange(2),), x[1]),
    ),
    "scatter": lambda x, i: (x.scatter(1, distinct(i, x), -x[:, :2]), x.scatter(2, i[None], 1.5)),
    "scatter_add": lambda x, i: (
        x.scatter_add(1, distinct(i, x) // 2, -x[:, 1:3]),
        x.scatter_add(0, i[..., None], x[:2, : i.shape[1], :1]),
    ),
    "index_add": lambda x, i: (
        x.index_add(1, i[0], x[:, : i.shape[1]]),
        x.index_add(0, i[:, 0], x[:2], alpha=2),
    ),
    "index_copy and index_fill": lambda x, i: (
        x.index_copy(1, distinct(i, x)[0, :, 0], -x[:, :2]),
        x.index_fill(2, i[0] - 1, 1.5),
        x.index_fill(0, i[0, 0], x[0, 0, 0].detach()),
    ),
    "several indices": lambda x, i: (x[:, i, -1 - i[0]], x[i[0], :, i], x[i, i[:1], i[:, :1]]),
    "index_put with several": lambda x, i: (
        assigned(x, (slice(None), torch.arange(2)[:, None], torch.arange(3)), x[0, 0, :3]),
        assigned(x, (torch.arange(2), slice(None), i[:, 0] - 3), -x[:2, :, 0]),
        x.index_put((i, i[0]), x[0, 0], accumulate=True),
    ),
    "take and put": lambda x, i: (x.take(i - 1), x.put(i[0], x[0, 0, : i.shape[1]], True)),
    "scatter_reduce": lambda x, i: [
        x.scatter_reduce(2, i[None], -x[:1, :2, : i.shape[1]], name, include_self=include_self)
        for name, include_self in (("amax", True), ("amin", False), ("mean", False))
    ],
    "no axes": lambda x, i: (
        x[0, 0, 0].gather(0, i[0, 0] * 0),
        x[0, 0, 0].index_select(0, i[0, :1] * 0),
        x[0, 0, 0].scatter_add(0, i[0, 0] * 0, x[1, 1, 1]),
    ),
    "no indices": lambda x, i: (
        x[i[:0]],
        x.gather(1, i[:0, :, None]),
        x.index_add(0, i[0, :0], x[:0]),
    ),
}


def inputs(a, b, c, d, dtype=torch.float32):
    return lambda: (noise(a, b, c, dtype=dtype), noise(2, d, dtype=torch.int64) % 3)


def without_gradients(x, i):
    """PyTorch's gradients of these have shapes that depend on data."""
    return (
        x.index_put((x > 0,), x[0, 0, 0]),
        assigned(x, (slice(None), x[0, :, 0] > 0), x[:, :1]),
        x.index_put((x[..., 0] > 0,), x[0, 0], accumulate=True),
        x.masked_scatter(x[0] > 0, -x),
    )


def everything(x, i):
    return [case(x, i) for case in (*CASES.values(), without_gradients)]


@table(CASES)
def test_values_and_gradients(case):
    assert_fused(case, inputs(3, 6, 8, 4), gradients=True)


def test_dynamic_shapes():
    assert_fused(everything, inputs(3, 6, 8, 4), inputs(5, 9, 19, 7), dynamic=True)


def test_results_have_eagers_strides():
    assert_fused(everything, lambda: (noise(8, 3, 6).permute(1, 2, 0), inputs(3, 6, 8, 4)()[1]))


def test_index_fill_keeps_the_order_of_a_permuted_tensor():
    def fn(x, i):
        return [x.index_fill(dim, i, fill) for dim in range(3) for fill in (1.5, x[0, 0, 0])]

    assert_fused(fn, lambda: (noise(5, 4, 6)[..., :3].permute(2, 0, 1), torch.tensor([0, -1])))


def test_indices_that_broadcast_to_nothing_are_not_checked():
    rows, columns = torch.zeros(2, 1, dtype=torch.int64), torch.zeros(0, dtype=torch.int64)
    assert_fused(lambda x, i, j: x[i, j], lambda: (noise(0, 3), rows, columns))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_index_copy_updates_a_cache(dtype):
    def fn(cache, position, key):
        return cache.index_copy_(2, position, -key) * 2

    def make():
        return noise(1, 3, 9, 8, dtype=dtype), torch.tensor([4]), noise(1, 3, 1, 8, dtype=dtype)

    work = assert_agrees(fn, make)
    assert (work.regions, work.left_to_pytorch) == (1, [])
    # One kernel writes the row, and the next reads the cache. None copies it.
    report = frit.explain(fn, *make())
    assert (len(report.kernels), report.intermediate_bytes) == (2, 0), str(report)


def test_a_source_may_be_larger_than_its_index():
    assert_fused(lambda x, i: x.scatter_add(2, i[None], -x), inputs(3, 6, 8, 4))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.int8, torch.bool], ids=str)
def test_other_dtypes(dtype):
    def fn(x, i):
        return x[i], x.scatter(2, i[None], 1), x.index_add(0, torch.arange(2), x[1:])

    assert_fused(fn, inputs(3, 6, 8, 4, dtype))


@pytest.mark.fails_a_kernel
@table(
    {
        "index": (lambda x, i: x[i], -6),
        "embedding": (lambda x, i: F.embedding(i, x), -1),
        "index_add": (lambda x, i: x.index_add(0, i, x[:2]), 9),
        "index_copy": (lambda x, i: x.index_copy(0, i, x[:2]), -1),
        "one of several": (lambda x, i: x.t()[i * 0, i], 5),
        "one of several, to write": (lambda x, i: x.t().index_put((i * 0, i), x[0, 0]), -6),
    }
)
def test_an_index_out_of_range_raises(case):
    fn, index = case
    with pytest.raises(frit.Error, match=rf"{index}\b.*\b5\b"):
        torch.compile(fn, backend=backend)(noise(5, 3), torch.tensor([0, index]))


@pytest.mark.fails_a_kernel
def test_masked_scatter_needs_an_element_for_each_flag():
    with pytest.raises(frit.Error, match="index 2 is out of range for an axis of extent 2"):
        torch.compile(torch.masked_scatter, backend=backend)(noise(3), torch.ones(3) > 0, noise(2))


def test_pytorch_counts_the_values_that_go_under_a_mask():
    def fn(x, values):
        return x.index_put((x > 0,), values)

    work = assert_agrees(fn, lambda: (torch.tensor([1.0, -1, 1]), noise(2)))
    assert work.left_to_pytorch == ["index_put"]
