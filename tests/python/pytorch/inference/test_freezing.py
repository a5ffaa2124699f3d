"""With `freezing`, what depends on weights alone is computed once, and again when they change."""

import copy
import gc
import weakref

import pytest
import torch
from agreement import noise, table
from torch import nn
from weight_formats import FORMATS

from frit.pytorch import backend
from frit.pytorch.freezing import kept


class Adapted(nn.Module):
    """A linear layer with a low-rank update."""

    def __init__(self, seed=0):
        super().__init__()
        self.weight = nn.Parameter(noise(12, 8, seed=seed))
        self.up = nn.Parameter(noise(12, 2, seed=seed + 1))
        self.register_buffer("down", noise(2, 8, seed=seed + 2))

    def forward(self, x):
        return x @ (self.weight + self.up @ self.down).T


def frozen(function, **options):
    return torch.compile(function, backend=backend, options={"freezing": True}, **options)


@pytest.fixture
def folds(monkeypatch):
    """A weak reference to each constant that has been computed."""
    made, compute = [], kept._Constant._computed

    def watched(*args):
        made.append(weakref.ref(result := compute(*args)))
        return result

    monkeypatch.setattr(kept._Constant, "_computed", watched)
    with torch.no_grad():
        yield made


def assert_same(compiled, model, rows=3):
    x = noise(rows, 8)
    torch.testing.assert_close(compiled(x), model(x), rtol=1e-4, atol=1e-4)


def test_all_shapes_share_one_result(folds):
    model = Adapted()
    compiled = frozen(model, dynamic=False)
    for rows in (3, 3, 1, 20):
        assert_same(compiled, model, rows)
    assert len(folds) == 1


def replace_data(model):
    model.up.data = noise(12, 2, seed=9)


def take_fused_step(model):
    model.up.grad = noise(12, 2, seed=9)
    torch.optim.AdamW([model.up], lr=0.5, fused=True).step()


CHANGES = {
    "a fused optimiser's step": take_fused_step,
    "an update": lambda model: model.down.mul_(2),
    "an update of a view": lambda model: model.weight[3].zero_(),
    "a compiled update": lambda model: torch.compile(lambda x: x.add_(1), backend=backend)(
        model.up
    ),
    "a new parameter": lambda model: setattr(model, "up", nn.Parameter(noise(12, 2, seed=9))),
    "new data": replace_data,
    "loading": lambda model: model.load_state_dict(Adapted(5).state_dict()),
    "loading by assignment": lambda model: model.load_state_dict(
        Adapted(5).state_dict(), assign=True
    ),
}


@table(CHANGES)
def test_a_changed_weight_gives_the_new_answer(case, folds):
    model = Adapted()
    compiled = frozen(model)
    assert_same(compiled, model)
    case(model)
    assert_same(compiled, model)
    gc.collect()
    assert [fold() is not None for fold in folds] == [False, True]


def test_a_result_is_freed_with_its_weights(folds):
    model = Adapted()
    assert_same(frozen(model), model)
    del model
    gc.collect()
    assert [fold() for fold in folds] == [None]


def test_without_freezing_a_write_through_data_is_seen(folds):
    model = Adapted()
    compiled = torch.compile(model, backend=backend)
    assert_same(compiled, model)
    model.weight.data.add_(1)
    assert_same(compiled, model)
    assert not folds


def test_modules_that_share_a_graph_keep_their_own_results(folds):
    models = [Adapted(), Adapted(5)]
    for model in models * 2:
        assert_same(frozen(model), model)
    assert len(folds) == 2


def test_a_write_of_whole_weights_through_an_alias_is_noticed(folds):
    model = Adapted()
    compiled, vector = frozen(model), nn.utils.parameters_to_vector(model.parameters())
    for seed in range(3):
        vector += noise(len(vector), seed=seed)
        nn.utils.vector_to_parameters(vector, model.parameters())
        assert_same(compiled, model)
    model.up.data.mul_(3)
    assert_same(compiled, model)


def test_the_steps_of_another_models_optimiser_change_nothing(folds):
    teacher, student = Adapted(), nn.Parameter(noise(3))
    student.grad = noise(3)
    compiled, optimiser = frozen(teacher), torch.optim.Adam([student], fused=True)
    for _ in range(3):
        assert_same(compiled, teacher)
        optimiser.step()
    assert len(folds) == 1


def test_weights_that_have_no_version_are_not_trusted(folds):
    with torch.inference_mode():
        model = Adapted()
        compiled = frozen(model)
        assert_same(compiled, model)
        model.down.mul_(2)
        assert_same(compiled, model)


def test_autocast_narrows_a_weight_once(folds):
    model = nn.Linear(8, 12, bias=False)
    compiled = frozen(model)
    for _ in range(2):
        with torch.autocast("cpu"):
            torch.testing.assert_close(compiled(noise(3, 8)), model(noise(3, 8)))
    assert len(folds) == 1


def test_a_quantised_weight_stays_packed(folds):
    weight_format = FORMATS["int4 in halves of a group"]
    packed, scales = (nn.Buffer(x) for x in weight_format.make(16, 64))
    model = nn.Module()
    model.packed, model.scales = packed, scales
    frozen(lambda x: x @ weight_format.decode(model.packed, model.scales).T)(noise(3, 64))
    assert not folds


def test_a_constant_that_is_returned_is_new_in_each_call(folds):
    model = Adapted()
    compiled = frozen(lambda: (model.weight * 2).T)
    compiled().zero_()
    torch.testing.assert_close(compiled(), (model.weight * 2).T)


def test_training_is_not_frozen():
    model = Adapted()
    twin = copy.deepcopy(model)
    frozen(model)(noise(3, 8)).sum().backward()
    twin(noise(3, 8)).sum().backward()
    torch.testing.assert_close(model.up.grad, twin.up.grad, rtol=1e-4, atol=1e-4)
