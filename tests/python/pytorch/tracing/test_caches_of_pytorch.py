"""Compiled graphs are kept in AOTAutograd's cache, and by `aot_compile`."""

import pytest
import torch
from agreement import mm, noise, table, watching
from torch import nn
from torch._dynamo.utils import counters
from torch.nn.attention import SDPBackend, sdpa_kernel

import frit
from frit.pytorch import backend


@pytest.fixture(autouse=True)
def empty_caches(tmp_path, monkeypatch):
    monkeypatch.setenv("FRIT_CACHE_MIB", "64")
    monkeypatch.setenv("FRIT_CACHE_DIR", str(tmp_path / "frit"))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "pytorch"))
    counters.clear()
    torch.manual_seed(0)


def anew(function, **options):
    """As a later process would compile it."""
    torch.compiler.reset()
    return torch.compile(function, backend=backend, fullgraph=True, **options)


def hits():
    return counters["aot_autograd"]["autograd_cache_hit"]


def update(x, y):
    x[1:3] += y[:2] * 2
    return x.sum(1), x[0]


PROGRAMS = {
    "one region": lambda x, y: (x * y).softmax(-1) @ y.T,
    "a fallback between regions": lambda x, y: (x + y).logcumsumexp(-1).exp()[:, ::2],
    "literals": lambda x, y: x * torch.tensor([1.0, 2, 3, 4, 5, 6]) + y.shape[0],
    "a write and a view": update,
}


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@table(PROGRAMS)
def test_a_cached_graph_is_not_compiled_again(case, dynamic):
    anew(case, dynamic=dynamic)(noise(4, 6), noise(4, 6))
    compiled = anew(case, dynamic=dynamic)
    with watching() as work:
        for rows in (4, 7) if dynamic else (4,):
            ours, eager = ([noise(rows, 6, seed=1), noise(rows, 6, seed=2)] for _ in range(2))
            torch.testing.assert_close((compiled(*ours), ours), (case(*eager), eager))
    assert (hits(), work.graphs) == (1, 0)


def test_a_cached_graph_trains():
    model = nn.Sequential(nn.Linear(6, 8), nn.GELU(), nn.LayerNorm(8))

    def gradients(function):
        return torch.autograd.grad(function(noise(4, 6)), list(model.parameters()), noise(4, 8))

    for _ in range(2):
        torch.testing.assert_close(gradients(anew(model)), gradients(model), rtol=1e-4, atol=1e-4)
    assert hits() == 1


def test_a_cached_graph_can_be_retained_for_a_second_backward_pass():
    model, x = nn.Sequential(nn.Linear(6, 8), nn.GELU(), nn.Linear(8, 1)), noise(4, 6)
    expected = torch.autograd.grad(model(x).sum(), model[0].weight)
    for _ in range(2):
        loss = anew(model)(x).sum()
        for retains in (True, False):
            found = torch.autograd.grad(loss, model[0].weight, retain_graph=retains)
            torch.testing.assert_close(found, expected)
    assert hits() == 1


def test_the_choice_of_attention_is_part_of_the_key():
    def attend(x):
        return nn.functional.scaled_dot_product_attention(x, x, x)

    x = noise(2, 5, 3, 8).transpose(1, 2)
    for choice in (SDPBackend.FLASH_ATTENTION, SDPBackend.MATH):
        with sdpa_kernel(choice):
            torch.testing.assert_close(anew(attend)(x), attend(x), check_stride=True)


@torch.no_grad()
def test_a_cached_frozen_graph_uses_the_new_weights():
    x = noise(1, 32, 12, 12)
    for _ in range(2):
        model = nn.Sequential(nn.Conv2d(32, 32, 3), nn.BatchNorm2d(32)).eval()
        compiled = anew(model, options={"freezing": True})
        for _ in range(2):
            torch.testing.assert_close(compiled(x), model(x), rtol=1e-4, atol=1e-4)
            model[0].weight.mul_(2)
    assert hits() == 1


def test_a_cached_graph_still_notices_inputs_that_overlap():
    anew(update)(noise(4, 6), noise(4, 6))
    compiled = anew(update)
    ours, eager = noise(6, 6), noise(6, 6)
    with watching() as work:
        compiled(noise(4, 6), noise(4, 6))
        torch.testing.assert_close(compiled(ours[:4], ours[2:]), update(eager[:4], eager[2:]))
    assert hits() == 1
    assert "shares memory" in work.left_to_pytorch[0]


def test_a_cached_graph_still_raises_its_errors():
    def pick(x, index):
        return x[index] + 1

    for _ in range(2):
        with pytest.raises(frit.BadIndexError):
            anew(pick)(noise(4), torch.tensor([4]))
    assert hits() == 1


def test_options_are_part_of_the_key():
    def thirds(x):
        return (x + 0.001) / 3 * 7

    x = noise(99, dtype=torch.bfloat16)
    assert not torch.equal(anew(thirds)(x), thirds(x))
    assert torch.equal(anew(thirds, options={"emulate_precision_casts": True})(x), thirds(x))


def test_constants_layouts_and_dtypes_are_part_of_the_key():
    def scaled(factor, literal):
        return lambda x: x * factor + torch.tensor(literal)

    for factor, last, x in [
        (2, 1.0, noise(20, 20)),
        (3, 1.0, noise(20, 20)),
        (3, 5.0, noise(20, 20)),
        (3, 5.0, noise(20, 20).T),
        (3, 5.0, noise(20, 20).double()),
    ]:
        function = scaled(factor, [0.0] * 19 + [last])
        torch.testing.assert_close(anew(function)(x), function(x), check_stride=True)
    assert hits() == 0


def test_a_cached_graph_keeps_the_guards_of_its_lowering():
    def fill(x):
        return torch.full([2], x.shape[0], dtype=torch.int8)

    anew(fill, dynamic=True)(noise(5))
    compiled = anew(fill, dynamic=True)
    assert compiled(noise(6)).tolist() == [6, 6]
    assert hits() == 1
    with pytest.raises(RuntimeError):
        compiled(noise(300))


def test_a_graph_with_a_custom_operator_is_not_cached():
    for _ in range(2):
        anew(lambda x: mm(x, x) + 1)(noise(3, 3))
    assert hits() == 0


def test_frits_switch_turns_it_off(monkeypatch):
    monkeypatch.setenv("FRIT_DISABLE", "disk_cache")
    for _ in range(2):
        anew(update)(noise(4, 6), noise(4, 6))
    assert hits() == 0


def test_cache_artifacts_carry_a_graph_to_an_empty_cache(tmp_path, monkeypatch):
    anew(update)(noise(4, 6), noise(4, 6))
    artifacts, _ = torch.compiler.save_cache_artifacts()
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "elsewhere"))
    torch.compiler.load_cache_artifacts(artifacts)
    torch.testing.assert_close(
        anew(update)(*[noise(4, 6) for _ in "xy"]), update(noise(4, 6), noise(4, 6))
    )
    assert hits() == 1


def test_aot_compile_saves_and_loads_a_function(tmp_path, monkeypatch):
    monkeypatch.setenv("FRIT_CACHE_MIB", "0")
    with torch._dynamo.config.patch(enable_aot_compile=True):
        saved = anew(update).aot_compile(((noise(4, 6), noise(4, 6)), {}))
    saved.save_compiled_function(str(tmp_path / "update"))
    torch.compiler.reset()
    with (tmp_path / "update").open("rb") as file:
        loaded = torch.compiler.load_compiled_function(file)
    before = frit.stats().launches
    torch.testing.assert_close(loaded(noise(4, 6), noise(4, 6)), update(noise(4, 6), noise(4, 6)))
    assert frit.stats().launches > before
    shared = noise(6, 6)
    with pytest.raises(frit.Unsupported, match="shares memory"):
        loaded(shared[:4], shared[2:])
