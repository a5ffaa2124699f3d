"""The caches of definitions, their files, and copies of a definition."""

import json

import pytest
import torch
from fusions import define, interpret

import frit
from frit import FusionCache, FusionDefinition

X = torch.arange(6.0).reshape(2, 3)


@pytest.fixture(autouse=True)
def cache():
    FusionCache.reset()
    yield FusionCache.get()
    FusionCache.reset()


@pytest.fixture
def load(cache, tmp_path):
    def load(contents):
        path = tmp_path / "cache"
        path.write_text(contents if isinstance(contents, str) else json.dumps(contents))
        cache.deserialize(path)

    return load


def file_of(fusions, version=1):
    return {"format": "frit.FusionCache", "version": version, "fusions": fusions}


def scaled(factor):
    return define(lambda ops, x: x * factor, X)


def test_the_fusion_cache_numbers_distinct_definitions(cache):
    frit.enable_automatic_serialization()
    frit.disable_automatic_serialization()
    assert [fd.id() for fd in map(scaled, [2, 3, 2])] == [0, 1, 0]
    assert cache.num_fusions() == 2
    assert "Fusions: 2 of at most 16384" in cache.stats()
    assert torch.equal(interpret(FusionDefinition(id=1), [X])[0], X * 3)

    FusionCache.get(max_fusions=1, selected_device=0, load_from_default_workspace=False)
    assert scaled(4).id() == 2
    with pytest.raises(ValueError, match="no definition has the id 1"):
        FusionDefinition(id=1)


def test_definitions_are_numbered_in_the_order_of_their_making(cache):
    class Negation(FusionDefinition):
        def definition(self):
            self.add_output(-self.from_pytorch(X))

    made = [scaled(factor) for factor in (1, 1.0, True, 0.0, -0.0)]
    interpret(Negation(), [X])
    assert cache.num_fusions() == 6
    assert [fd.id() for fd in reversed(made)] == [4, 3, 2, 1, 0]


def test_a_declared_layout_tells_definitions_apart(cache):
    for x in X, X.T, X[:, ::2], X.repeat(2, 2):
        with FusionDefinition() as fd:
            fd.add_output(-fd.from_pytorch(x))
    assert cache.num_fusions() == 3


def test_a_file_restores_the_definitions_and_their_ids(cache, tmp_path):
    ids = [scaled(factor).id() for factor in (2, float("-inf"))]
    cache.serialize(str(tmp_path / "cache"))
    FusionCache.reset()
    scaled(7)
    cache.deserialize(str(tmp_path / "cache"))
    assert cache.num_fusions() == 2
    assert torch.equal(interpret(FusionDefinition(ids[1]), [X + 1])[0], X - torch.inf)
    assert [scaled(2).id(), scaled(7).id()] == [ids[0], 2]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "is not a file that FusionCache.serialize wrote"),
        ([], "is not a file"),
        (file_of([{"id": 0}]), "is not a file"),
        (file_of([{"id": "0", "text": ""}]), "is not a file"),
        (file_of([{"id": 0, "text": "a"}, {"id": 0, "text": "b"}]), "is not a file"),
        (file_of([], version=2), "has version 2 of the format, but this Frit reads version 1"),
    ],
)
def test_a_bad_file_is_refused_and_changes_nothing(cache, load, contents, message):
    scaled(2)
    with pytest.raises(frit.BadValueError, match=message):
        load(contents)
    assert cache.num_fusions() == 1


@pytest.mark.parametrize(
    "line",
    [
        "print('ran')",
        "fd.define_scalar(print('ran'))",
        "fd.define_scalar(1); print('ran')",
        "fd.execute([], print_repro=True)",
        "fd.ops.__init__()",
        "fd.ops.neg(T9)",
        "T0 = fd.ops.neg(",
    ],
)
def test_a_file_is_never_executed(load, line, capsys):
    load(file_of([{"id": 5, "text": line}]))
    with pytest.raises(frit.BadValueError, match="is no line of a definition"):
        FusionDefinition(id=5)
    assert capsys.readouterr().out == ""


def test_a_clone_grows_apart_from_its_original():
    original, copy = scaled(2), FusionDefinition()
    frit.clone(original, copy)
    copy.add_output(copy.fusion.inputs()[0])
    torch.testing.assert_close(interpret(copy, [X]), [2 * X, X])
    assert len(interpret(original, [X])) == 1
    with pytest.raises(ValueError, match="the copy is already defined"):
        frit.clone(original, copy)
    with pytest.raises(TypeError, match=r"the copy must be a frit\.FusionDefinition"):
        frit.clone(original, None)


def test_an_lru_cache_returns_equal_definitions_until_it_evicts_them():
    cached = frit.LruFusionCache(max_fusions=2)(scaled)
    two, three = cached(2), cached(3)
    assert cached(2) is two
    cached(4)
    assert cached(2) is two
    assert cached(3) is not three
    assert cached.num_fusions() == 2
    assert "Lookups: 6\nHits: 2" in cached.stats()
    with pytest.raises(ValueError, match="must be positive"):
        frit.LruFusionCache(0)
