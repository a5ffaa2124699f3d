import pytest
import torch
from agreement import assert_agrees, assert_fused, noise

from frit.pytorch.tracing.foreach import DECOMPOSITIONS


def arguments_for(operator):
    """A sample of each positional argument that takes tensors or numbers."""
    tensor_lists = iter([*lists(), lists()[0]])
    samples = {"Tensor": torch.tensor(1.5), "number": 0.75, "List[number]": [0.5, 2]}
    kinds = [str(x.type) for x in operator._schema.arguments if not x.kwarg_only]
    return [
        next(tensor_lists) if kind == "List[Tensor]" else samples[kind]
        for kind in kinds
        if kind == "List[Tensor]" or kind in samples
    ]


def lists():
    def positive(seed):
        return [noise(3, 4, seed=seed).sigmoid().t(), noise(5, seed=seed).sigmoid().double()]

    return positive(0), positive(1)


def test_every_overload_agrees_with_eager():
    operators = {str(operator): operator for operator in DECOMPOSITIONS}

    def fn(arguments):
        return {name: operator(*arguments[name]) for name, operator in operators.items()}

    assert_fused(fn, lambda: ({name: arguments_for(x) for name, x in operators.items()},))


def test_updates_in_place():
    def fn(xs, ys):
        torch._foreach_add_(xs, ys, alpha=-3)
        torch._foreach_addcdiv_(xs, ys, ys, [2, 3])
        torch._foreach_zero_(ys)

    assert_fused(fn, lists)


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_a_list_with_a_tensor_that_frit_cannot_read_stays_whole():
    work = assert_agrees(torch._foreach_neg, lambda: ([noise(3), noise(3).chalf()],))
    assert work.left_to_pytorch == ["_foreach_neg"]
