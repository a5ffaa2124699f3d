"""Calls after the first skip AOTAutograd's wrappers, unless those have work to do."""

import sys
from pathlib import Path

import pytest
import torch
from agreement import assert_agrees, mm, noise, pair, table
from torch.testing._internal.two_tensor import TwoTensor

from frit.pytorch import backend


def passes_wrappers(compiled, *args):
    files = set()
    sys.setprofile(lambda frame, *_: files.add(Path(frame.f_code.co_filename).name))
    try:
        compiled(*args)
    finally:
        sys.setprofile(None)
    return "runtime_wrappers.py" in files


def compiled_and_called(fn, *args, **options):
    compiled = torch.compile(fn, backend=backend, fullgraph=True, **options)
    compiled(*args)
    return compiled


def update(x, y):
    x[1:3] += y[:2]
    return x.sum(1)


def shared_base(x, y):
    total = x + y
    return total[0], total[1]


PLAIN = {
    "one region": lambda x, y: (x * y, (x + y).softmax(-1)),
    "a fallback between regions": lambda x, y: mm(x + 1, y.T).relu(),
    "a view of a result": lambda x, y: (x + y).T,
    "views of a hidden result": shared_base,
    "an update": update,
}


def view_of_input(x, y):
    return x[1], x + y


@table(PLAIN)
def test_a_plain_graph_is_called_directly(case):
    assert not passes_wrappers(compiled_and_called(case, *pair()), *pair())


@table(PLAIN)
def test_direct_calls_agree_with_eager(case):
    assert_agrees(case, pair, pair, pair)


def test_the_wrappers_still_make_a_view_of_an_input():
    assert passes_wrappers(compiled_and_called(view_of_input, *pair()), *pair())
    assert_agrees(view_of_input, pair, pair)


def test_a_cached_graph_is_called_directly(tmp_path, monkeypatch):
    monkeypatch.setenv("FRIT_CACHE_MIB", "64")
    monkeypatch.setenv("FRIT_CACHE_DIR", str(tmp_path / "frit"))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "pytorch"))
    for _ in range(2):
        torch.compiler.reset()
        compiled = compiled_and_called(update, *pair())
        assert not passes_wrappers(compiled, *pair())
        torch.testing.assert_close(compiled(*pair()), update(*pair()))


@pytest.mark.parametrize("write", [update, lambda x, y: x.copy_(x).sum() + y], ids=["rows", "same"])
def test_autograd_sees_an_update_in_a_later_call(write):
    compiled = compiled_and_called(write, *pair())
    (x, y), weight = pair(), noise(4, 6).requires_grad_()
    loss = (weight * x).sum()
    compiled(x, y)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_no_gradient_is_recorded_inside_no_grad():
    def frozen(x, y):
        with torch.no_grad():
            return x.logcumsumexp(0) @ y.T, y.logcumsumexp(0)

    x, y = (t.requires_grad_() for t in pair())
    assert not any(t.requires_grad for t in compiled_and_called(frozen, x, y)(x, y))


def test_autocast_is_not_applied_a_second_time():
    def exact(x, y):
        with torch.autocast("cpu", enabled=False):
            return torch.linalg.vecdot(x, y), torch.linalg.matrix_power(x @ y.T, 3)

    with torch.autocast("cpu", torch.bfloat16):
        assert_agrees(exact, pair, pair)


def test_a_graph_that_turns_gradients_off_does_so_in_each_call():
    def turn_off(x, y):
        torch.set_grad_enabled(False)
        return x + y

    compiled = torch.compile(turn_off, backend=backend, fullgraph=True)
    for _ in range(3):
        with torch.enable_grad():
            compiled(*pair())
            assert not torch.is_grad_enabled()


def test_a_subclass_is_unwrapped_and_wrapped_in_each_call():
    x, y = pair()
    for double, args in (
        (lambda both: both * 2, [TwoTensor(x, y)]),
        (lambda a, b: TwoTensor(a * 2, b * 2), [x, y]),
    ):
        result = compiled_and_called(double, *args)(*args)
        torch.testing.assert_close((result.a, result.b), (x * 2, y * 2))


def test_a_dynamic_result_tells_the_next_graph_so_in_each_call():
    first, second = (
        compiled_and_called(torch.sin, noise(5), dynamic=True),
        torch.compile(lambda x: x.cos(), backend=backend),
    )
    second(first(noise(6)))
    with torch.compiler.set_stance("fail_on_recompile"):
        torch.testing.assert_close(second(first(noise(7))), noise(7).sin().cos())
