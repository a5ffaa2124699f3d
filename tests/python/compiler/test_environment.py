"""FRIT_DUMP and FRIT_DISABLE, which a definition reads when it is first run."""

import re

import pytest
from programs import assert_answer, define, divisors, extents, noise, reversed_in_memory

import frit

DUMPS = ["fusion_args", "graph", "segments", "schedule", "kernel", "source", "kernel_args"]


def doubled(ops, x):
    return x + x


def headings(text):
    return re.findall(r"^=== frit: (\w+) ===$", text, re.MULTILINE)


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for variable in ("FRIT_DUMP", "FRIT_DISABLE"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def with_and_without(monkeypatch):
    """Gives a program's kernel as it is, and with a feature disabled. Both must be right."""

    def kernels(feature, program, *inputs):
        for disabled in ("", feature):
            monkeypatch.setenv("FRIT_DISABLE", disabled)
            fd = define(program, inputs)
            assert_answer(fd, program, list(inputs))
            yield from fd.explain(inputs).kernels

    return kernels


def test_nothing_is_dumped_by_default(capfd):
    define(doubled, [noise(8)]).execute([noise(8)])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("word", DUMPS)
def test_a_word_dumps_its_own_step_to_stderr(word, monkeypatch, capfd):
    monkeypatch.setenv("FRIT_DUMP", word)
    define(doubled, [noise(8)]).execute([noise(8)])
    out, err = capfd.readouterr()
    assert (out, headings(err)) == ("", [word])
    assert len(err.splitlines()) > 1


def test_a_repeated_call_dumps_only_its_arguments(monkeypatch, capfd):
    monkeypatch.setenv("FRIT_DUMP", ", ".join(sorted(DUMPS)).upper())
    fd = define(doubled, [noise(8)])
    fd.execute([noise(8)])
    assert headings(capfd.readouterr().err) == DUMPS
    fd.execute([noise(8)])
    assert headings(capfd.readouterr().err) == ["fusion_args", "kernel_args"]


@pytest.mark.parametrize(("variable", "known"), [("FRIT_DUMP", "graph"), ("FRIT_DISABLE", "tile")])
def test_an_unknown_word_is_an_error_that_lists_the_known(variable, known, monkeypatch):
    fd = define(doubled, [noise(8)])
    monkeypatch.setenv(variable, "everything")
    with pytest.raises(frit.Error, match=f"{variable}: unknown word 'everything'.*{known}"):
        fd.execute([noise(8)])
    monkeypatch.delenv(variable)
    assert_answer(fd, doubled, [noise(8)])


def test_disabling_vectorize_leaves_scalar_accesses(with_and_without):
    full, reduced = with_and_without("vectorize", doubled, noise(1000))
    assert all(access.vector_width > 1 for access in full.accesses)
    assert {access.vector_width for access in reduced.accesses} == {1}


def test_disabling_reorder_keeps_the_order_of_the_axes(with_and_without):
    full, reduced = with_and_without("reorder", doubled, reversed_in_memory(noise(40, 50)))
    assert (extents(full), extents(reduced)) == ([2000], [40, 50])


def test_disabling_cancel_reshape_leaves_divisions(with_and_without):
    def flattened(ops, x):
        return ops.flatten(ops.transpose(x, 0, 1), 1, 2)

    full, reduced = with_and_without("cancel_reshape", flattened, noise(5, 6, 32))
    assert (divisors(full), divisors(reduced)) == (set(), {"32"})


def test_disabling_tile_leaves_fewer_loops(with_and_without):
    def scaled(ops, x, table):
        return x * table

    full, reduced = with_and_without("tile", scaled, noise(2, 2**21), noise(2**21))
    assert len(full.loops) > len(reduced.loops)


@pytest.mark.parametrize(
    ("feature", "instruction"), [("stream", "!nontemporal"), ("prefetch", "@llvm.prefetch")]
)
def test_disabling_a_hint_removes_its_instruction(feature, instruction, monkeypatch):
    def source():
        inputs = [noise(2**22)]
        return define(doubled, inputs).explain(inputs, "cpu:x86-64-v3").kernels[0].source

    assert instruction in source()
    monkeypatch.setenv("FRIT_DISABLE", feature)
    assert instruction not in source()


def test_each_graph_pass_is_dumped_with_its_name_and_time(monkeypatch, capfd):
    monkeypatch.setenv("FRIT_DUMP", "passes")
    define(doubled, [noise(8)]).execute([noise(8)])
    names = re.findall(r"\(([a-z ]+): [\d.]+ ms\)", capfd.readouterr().err)
    assert names == [
        "sorts",
        "checks",
        "loop steps",
        "layouts",
        "chains",
        "reductions",
        "last reshapes",
        "storage",
    ]
