"""The caches of definitions, their files, and copies of a definition."""

import json
import resource
from pathlib import Path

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


def file_of(fusions, version=3):
    return {"format": "frit.FusionCache", "version": version, "fusions": fusions}


def scaled(factor):
    return define(lambda ops, x: x * factor, X)


def test_the_fusion_cache_numbers_distinct_definitions(cache):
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


def test_a_file_that_is_cut_anywhere_is_called_truncated(cache, load, tmp_path):
    scaled(2)
    cache.serialize(tmp_path / "whole")
    text = (tmp_path / "whole").read_text()
    for length in range(len(text)):
        with pytest.raises(frit.BadValueError, match=f"it is truncated after {length} bytes"):
            load(text[:length])


def test_a_serialization_that_fails_leaves_the_earlier_file(cache, tmp_path):
    path = tmp_path / "cache"
    scaled(2)
    cache.serialize(path)
    earlier, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    scaled(3)
    with pytest.raises(OSError, match=r"File too large: .*cache"):  # noqa: PT012
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier), limits[1]))
        try:
            cache.serialize(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == earlier
    assert list(tmp_path.iterdir()) == [path]


def test_a_serialization_keeps_a_link_and_a_mode(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    path, link = tmp_path / "cache", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    scaled(2)
    cache.serialize("~/link")
    cache.deserialize("~/cache")
    assert (cache.num_fusions(), link.is_symlink(), path.stat().st_mode & 0o777) == (1, True, 0o600)


# For each id in a file that Frit 0.1 wrote, some inputs and what it gave for them.
MEANINGS = [
    ([[-7, 1]], torch.int64, [-31, 1]),
    ([[1, 2, 3], 9], torch.int64, [2, 3]),
    ([[1, 2, 3, 4]], torch.int64, [1, 2, 1, 1]),
    ([[1, 2], (2, 1)], torch.int64, [[1], [2]]),
    ([[0, 4]], torch.uint8, [254, 2]),
    ([[1]], torch.int32, [10, 5]),
    ([[-1, 1]], torch.float16, [-torch.inf, 1]),
]


@pytest.mark.parametrize("is_saved_again", [False, True])
def test_a_file_of_version_1_means_what_it_meant(cache, tmp_path, is_saved_again):
    cache.deserialize(Path(__file__).parent / "files" / "cache_version_1.json")
    if is_saved_again:
        cache.serialize(tmp_path / "cache")
        cache.deserialize(tmp_path / "cache")
    for id, ((first, *rest), dtype, expected) in enumerate(MEANINGS):
        fd = FusionDefinition(id)
        assert fd.execute([torch.tensor(first, dtype=dtype), *rest])[0].tolist() == expected
        assert fd.id() == id
    assert cache.num_fusions() == len(MEANINGS)


def test_a_definition_of_version_2_keeps_its_id(load):
    lines = [
        "T0 = fd.define_tensor(shape=[-1, -1], dtype=DataType.Float)",
        "S1, S2 = fd.ops.shape(T0)",
        "S3 = fd.define_scalar(2, dtype=DataType.Int)",
        "T4 = fd.ops.mul(T0, S3)",
        "fd.add_output(T4)",
    ]
    load(file_of([{"id": 7, "text": "\n".join(lines)}], version=2))
    assert FusionDefinition(7).id() == scaled(2).id() == 7


def test_two_spellings_of_version_1_that_are_now_one_keep_their_ids(load):
    def total(arguments):
        return (
            "T0 = fd.define_tensor(shape=[-1, -1], dtype=DataType.Float)\n"
            f"T1 = fd.ops.sum(T0, {arguments})\n"
            "fd.add_output(T1)"
        )

    texts = map(total, ["axes=[1]", "dim=[1]"])
    load(file_of([{"id": id, "text": text} for id, text in enumerate(texts)], version=1))
    for id in (0, 1):
        assert FusionDefinition(id).execute([X])[0].tolist() == [3, 12]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("clamp(T0, 0.5, 1000)", [0, 4]),
        ("clamp(T0, min=300)", [255, 255]),
        ("threshold(T0, 1, -1)", [0, 4]),
        ("full([2], 257, DataType.UInt8)", [1, 1]),
        ("iota(2, 255, dtype=DataType.UInt8)", [255, 0]),
        ("cumsum(T0, 0, 257)", [1, 5]),
        ("scatter(T0, T1, -1, -1)", [255, 4]),
    ],
)
def test_a_constant_of_version_1_is_converted_as_it_was(load, call, expected):
    lines = [
        "T0 = fd.define_tensor(shape=[-1], dtype=DataType.UInt8)",
        "T1 = fd.ops.iota(1)",
        f"T2 = fd.ops.{call}",
        "fd.add_output(T2)",
    ]
    load(file_of([{"id": 0, "text": "\n".join(lines)}], version=1))
    (result,) = interpret(FusionDefinition(0), [torch.tensor([0, 4], dtype=torch.uint8)])
    assert result.tolist() == expected


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("id,text", "is not a file that FusionCache.serialize wrote"),
        ([], "is not a file"),
        (json.dumps(file_of([])).replace(",", ";"), "is damaged: .* at line 1, column 30"),
        (file_of(None), 'is damaged: it has no list of "fusions"'),
        (file_of([{"id": 0}]), "is damaged: fusion 1 lacks"),
        (file_of([{"id": "0", "text": ""}]), "is damaged: fusion 1 lacks"),
        (file_of([{"id": 0, "text": "a"}, {"id": 0, "text": "b"}]), 'have the same "id"'),
        (file_of([], version="2"), "is damaged: its \"version\" is '2', not an integer"),
        (file_of([], version=4), "has version 4 of the format, but this Frit reads versions 1 to"),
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
        "fd.define_scalar(complex(print('ran'), 0.0))",
        "fd.define_scalar(print('ran') + 1j)",
        "fd.define_scalar(fd.size(0))",
    ],
)
@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_file_is_never_executed(load, line, version, capsys):
    load(file_of([{"id": 5, "text": line}], version))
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
