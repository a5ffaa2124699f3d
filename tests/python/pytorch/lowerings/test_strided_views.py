import torch
from agreement import assert_agrees, assert_fused, noise, static_and_dynamic, table
from backends import on_both

from frit.pytorch import backend


def updated(x, view):
    y = x * 2
    view(y).mul_(3)
    return y


def transposed_planes(x):
    a, b, c = x.shape
    return x.as_strided([a, c, b], [b * c, 1, c])


# Each takes [a, b, c], where all are at least 4. A view alone would be PyTorch's to make.
CASES = {
    "diagonal": lambda x: (-x.diagonal(), -x.diagonal(1, 2, 0), -x.diagonal(-2, -1, 1)),
    "onto a diagonal": lambda x: (x[0].diag_embed(-1, 2, 0), updated(x, lambda y: y.diagonal(1))),
    "unfold": lambda x: (-x.unfold(1, 3, 1), -x.unfold(-1, 2, 3), -x.unfold(0, 2, 2)),
    "as_strided": lambda x: (
        -transposed_planes(x),
        -(x * 2).as_strided([2, 3], [1, 2], 1),
        -(x * 2).permute(2, 0, 1).as_strided([3, 2], [0, 3], 1),
    ),
    "through as_strided": lambda x: (
        updated(x, lambda y: y.as_strided([2, 2], [4, 1], 1)),
        updated(x, lambda y: y.as_strided([2, 3], [1, 2], 1)),
    ),
}

SHAPES = (lambda: (noise(4, 6, 9),), lambda: (noise(5, 7, 13),))


@on_both
@table(CASES)
def test_values_and_gradients(case):
    assert_fused(case, SHAPES[0], gradients=True)


def test_dynamic_shapes():
    work = assert_fused(lambda x: [case(x) for case in CASES.values()], *SHAPES, dynamic=True)
    assert work.graphs == 1


def test_many_overlapping_windows_are_read_through_strides():
    work = assert_agrees(lambda x: (-x).unfold(1, 3, 1) * 2, lambda: (noise(64, 64),))
    assert (work.regions, work.left_to_pytorch) == (1, [])


def test_an_offset_counts_from_the_start_of_an_inputs_memory():
    """Dynamo does not compile again for an input at another offset."""
    memory = torch.arange(12.0)
    fast = torch.compile(lambda x: -x.as_strided([3], [1], 4), backend=backend)
    assert fast(memory[:8]).tolist() == fast(memory[2:10]).tolist() == [-4, -5, -6]


@static_and_dynamic
def test_as_strided_may_reach_outside_its_operand(dynamic):
    def fn(x):
        y = x * 2
        return -y[1].as_strided([2, 9], [9, 1], 0), -y[0, 0].as_strided([12], [1])

    assert_agrees(fn, SHAPES[0], dynamic=dynamic)
