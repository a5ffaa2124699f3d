"""What eager PyTorch refuses, a compiled function refuses too, and it leaves its inputs sound."""

import pytest
import torch
import torch.nn.functional as F
from agreement import assert_agrees, assert_fused, assert_refused, mm, noise, table

import frit
from frit.pytorch import backend

# A dtype that Frit lacks.
FOREIGN = torch.float8_e5m2fnuz
BAD_ROWS = torch.tensor([0, 9])


@table(
    {
        "mixed dtypes": lambda x, i: F.linear(x.bfloat16(), x, x[:, 0]),
        "a float operator on integers": lambda x, i: x.long().softmax(-1),
        "a fill beyond the dtype": lambda x, i: x.half().masked_fill(x > 0, -1e9),
        "a factory's number": lambda x, i: x + torch.full([], 300, dtype=torch.uint8),
        "a pad's number": lambda x, i: F.pad(x.char(), (1, 1), value=200),
        "pooling of integers": lambda x, i: F.max_pool1d(x.byte(), 2),
        "shrinking of integers": lambda x, i: F.hardshrink(x.int()),
        "a negative power of integers": lambda x, i: x.long() ** -1,
        "an operator whose result is not used": lambda x, i: (x.long().softmax(0), x + 1)[1],
        "in a checkpoint": lambda x, i: torch.utils.checkpoint.checkpoint(
            lambda y: y.long().softmax(0), x, use_reentrant=False
        ),
        "an update that overlaps its operand": lambda x, i: x[1:].add_(x[:-1]),
        "an update of an expanded tensor": lambda x, i: x[:1].expand(3, -1).mul_(2),
        "a source's shape": lambda x, i: x[:, None].index_add(0, i, x[:2, :, None]),
        "a source's length": lambda x, i: x.index_reduce(0, i, x[:3], "amax"),
        "the shape of values": lambda x, i: x.index_put((i,), x[:2].t()),
        "a mask's shape": lambda x, i: x.index_put((i[:1] > 0,), x[0, 0]),
        "a class": lambda x, i: F.multi_margin_loss(x[:2], i + 700),
    }
)
@pytest.mark.parametrize("columns", [6, 700])
def test_eager_raises_its_own_error(case, columns):
    assert_refused(case, lambda: (noise(4, columns), torch.tensor([0, 1])), same_message=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32])
def test_a_bad_index_into_an_empty_tensor_is_refused(dtype):
    def fn(x, i):
        return x.index_reduce(1, i, x[:, :2], "amin")

    assert_refused(fn, lambda: (torch.zeros(0, 4, dtype=dtype), BAD_ROWS))


def test_a_bound_beyond_the_dtype_is_refused():
    """Dynamo may be the first to say so, in its own words."""
    assert_refused(lambda x: x.byte().clamp(min=256), lambda: (noise(4, 6),))


def test_an_unused_power_of_integers_raises_once_its_exponent_is_negative():
    def fn(x, n):
        return (x**n, x + 1)[1]

    compiled = torch.compile(fn, backend=backend, dynamic=True)
    compiled(BAD_ROWS, 3)
    assert_refused(fn, lambda: (BAD_ROWS, -2), compiled)


def test_a_graph_that_only_subscripts_raises():
    assert_refused(lambda x, i: (x[i], x)[1], lambda: (noise(4, 6), BAD_ROWS))


def test_a_wrong_shape_is_refused_after_a_right_one():
    def fn(x, rows, values):
        return x.index_add(0, rows, values)

    compiled, rows = torch.compile(fn, backend=backend, dynamic=True), torch.tensor([0, 1])
    compiled(noise(5, 3, 4), rows, noise(2, 3, 4))
    assert_refused(fn, lambda: (noise(5, 3, 4), rows, noise(2, 4, 3)), compiled=compiled)


def test_it_is_refused_under_inference_mode():
    with torch.inference_mode():
        assert_refused(lambda x: F.linear(x.bfloat16(), x), lambda: (noise(4, 6),))


def test_an_error_ends_the_blocks_that_it_leaves():
    def fn(x):
        with torch.no_grad(), torch.autocast("cpu"):
            return x.softmax(-1)

    assert_refused(fn, lambda: (torch.arange(3),))
    assert torch.is_grad_enabled()
    assert not torch.is_autocast_enabled("cpu")
    assert (torch.autocast_increment_nesting(), torch.autocast_decrement_nesting()) == (1, 0)


def test_what_only_a_smaller_tensor_cannot_do_is_not_refused():
    def fn(x):
        return F.pixel_shuffle(F.group_norm(x, 9), 3)

    assert_fused(fn, lambda: (noise(2, 18, 7, 11),), rtol=1e-4, atol=1e-4)


@table(
    {
        "a row that is sliced away": lambda x, i: x[i][0] * 2,
        "a row that is masked": lambda x, i: torch.where(i[:, None] < 4, x[i], 0),
        "a result that is not used": lambda x, i: (x[i], x + 1)[1],
        "a row of it that is not used": lambda x, i: (x[:, i][0], x + 1)[1],
        "a result that gives only its shape": lambda x, i: torch.ones_like(x.index_select(0, i)),
        "an empty selection": lambda x, i: x[:0].index_select(1, i),
        "an unused empty selection": lambda x, i: (x[:0].index_select(1, i), x + 1)[1],
        "a scatter that is overwritten": lambda x, i: x.index_fill(0, i, 1).fill_(2),
        "a quotient that is not used": lambda x, i: (7 // i, x + 1)[1],
        "an operator of PyTorch's that is not used": lambda x, i: (x.to(FOREIGN)[i], x + 1)[1],
        "a bag that is not used": lambda x, i: (F.embedding_bag(i[None], x), x + 1)[1],
        "a target": lambda x, i: F.binary_cross_entropy(x[0, :2].sigmoid(), i / 6),
        "a probability": lambda x, i: F.binary_cross_entropy(i / 6, x[0, :2].sigmoid()),
        "a probability that is NaN": lambda x, i: F.binary_cross_entropy(i / i, i / 9),
        "a chance": lambda x, i: torch.bernoulli(i / 6),
        "a negative chance": lambda x, i: x[0, :2].clone().bernoulli_(-i / 9),
    }
)
@pytest.mark.parametrize("gradients", [False, True], ids=["inference", "training"])
def test_a_bad_element_raises(case, gradients):
    def fn(x, i):
        return case(x, i), x.sin()

    assert_refused(fn, lambda: (noise(4, 6).requires_grad_(gradients), BAD_ROWS))


def subtract_rows(weight, table, rows):
    weight.sub_(table[rows] * 5 + 1)


def write_row_later(weight, table, rows):
    found = mm(mm(table.sin(), table.t()).cos(), table)[rows]
    weight[0] = 7
    return found


def write_row_after_pytorch_raises(weight, table, rows):
    found = table.sin().logcumsumexp(-1).double().to(FOREIGN)[rows]
    weight[0] = 7
    return found.float()


@pytest.mark.parametrize("fn", [subtract_rows, write_row_later, write_row_after_pytorch_raises])
def test_a_call_that_raises_writes_nothing_that_eager_would_not(fn):
    weight = noise(2, 6)
    assert_agrees(fn, lambda: (noise(2, 6), noise(4, 6), torch.tensor([0, 3])))
    with pytest.raises((frit.Error, IndexError), match="9"):
        torch.compile(fn, backend=backend)(weight, noise(4, 6), BAD_ROWS)
    assert torch.equal(weight, noise(2, 6))
