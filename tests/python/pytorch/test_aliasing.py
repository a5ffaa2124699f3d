import pytest
import torch
from agreement import assert_agrees, mm, noise, pair, static_and_dynamic, table
from backends import on_both

import frit

pytestmark = on_both


def views_of_a_result(x, y):
    z = x * y
    return z, z.t(), z[1:, ::2], z.view(-1), *z.chunk(2, 1), z[:1].expand(3, -1)


def equal_results(x, y):
    z = x + y
    return z, z.clone(), x + y, x.clone(), x * 1, torch.cat([x]), x.roll(0, 0), z


@table(
    {
        "views of an input": lambda x, y: (x[1:], x.t(), x.detach(), y, x[1:] * 2),
        "views of a result": views_of_a_result,
        "a view whose base is not returned": lambda x, y: (x * y)[1:, 2].unsqueeze(0),
        "equal results": equal_results,
        "equal constants": lambda x, y: (torch.zeros(3), torch.zeros(3), x + 1),
        "a copy for reshape": lambda x, y: (x.t().reshape(-1), x.reshape(-1), x.float()),
    }
)
@static_and_dynamic
def test_results_alias_where_eagers_do(case, dynamic):
    work = assert_agrees(case, pair, dynamic=dynamic)
    assert (work.regions, work.left_to_pytorch) == (1, [])


def read_then_update(x, y):
    before = mm(y, y.t())[:, :1] * x
    x.add_(1)
    return before


def swap(x, y):
    kept = x.clone()
    x.copy_(y)
    y.copy_(kept)


def shift(x, y):
    x[1:] = x[:-1].clone()
    return x[1:], x * y


def update_through_views(x, y):
    x.t()[::2].mul_(2)
    y[0].zero_()
    return x.sum()


@table(
    {
        "update": lambda x, y: x.mul_(y).relu_(),
        "read then update": read_then_update,
        "swap": swap,
        "shift": shift,
        "through views": update_through_views,
    }
)
@static_and_dynamic
def test_inputs_are_updated(case, dynamic):
    def with_gaps():
        return noise(5, 12)[1:, ::2], noise(6, 4).t()

    work = assert_agrees(case, pair, with_gaps, dynamic=dynamic)
    # AOTAutograd cannot be trusted with the strides of the view that `shift` returns.
    view = "all, since it updates an input that has gaps in memory, and returns a view of it"
    assert set(work.left_to_pytorch) <= (
        {view} if case is shift else {"mm", "slice_scatter", "copy"}
    )


def test_an_update_writes_straight_into_its_input():
    x, y = pair()
    report = frit.explain(lambda x, y: x.mul_(y).relu_(), x, y)
    assert (len(report.kernels), report.copies, report.intermediate_bytes) == (1, [], 0)
    assert report.bytes_moved == 3 * x.nbytes


def test_an_update_waits_for_pytorchs_reads_of_the_old_value():
    def fn(x, y):
        product = mm(mm(y, y.t()).sin(), x)
        x.add_(1)
        return product

    assert assert_agrees(fn, pair).left_to_pytorch == ["mm", "mm"]


def test_autograd_notices_an_update():
    x, weight = noise(4), noise(4).requires_grad_()
    loss = (x * weight).sum()
    torch.compile(lambda x: x.add_(1), backend="frit")(x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inputs_that_overlap_see_each_others_updates():
    def overlapping():
        base = noise(8)
        return base[:6], base[2:]

    assert_agrees(lambda x, y: x.add_(1) * y, overlapping)


def test_a_result_with_gaps_keeps_them():
    work = assert_agrees(
        lambda x: x.slice_scatter(x[:1] * 2, 0, 1, 2), lambda: (noise(4, 8)[:, 2:],)
    )
    assert work.left_to_pytorch == ["slice_scatter"]
