"""`repr(fd)` reads as a person would write it, and still rebuilds the same definition."""

import ast
import math
import pickle
import struct

import numpy as np
import pytest
import torch
from fusions import define
from rebuilding import assert_rebuilds

import frit
from frit import DataType, FusionCache, FusionDefinition
from frit.nvfuser.replay import _argument
from frit.runtime.repro import literal

X = torch.arange(6.0).reshape(2, 3)


def listed(body, *inputs):
    """The lines of the definition ``body(fd, *values)`` that follow those of its inputs."""
    inputs = inputs or (X,)
    fd = define(lambda ops, *values: body(ops._owner(), *values), *inputs)
    assert_rebuilds(fd, inputs)
    return [line[4:] for line in repr(fd).strip().splitlines()[1 + len(inputs) : -3]]


@pytest.mark.parametrize(
    ("value", "dtype", "text"),
    [
        (2.0, None, "2.0"),
        (-3, DataType.Int, "-3"),
        (True, None, "True"),
        (2, DataType.Double, "2.0"),
        (True, DataType.Int, "1"),
        (-0.0, None, "-0.0"),
        (np.float32(0.1), None, "0.10000000149011612"),
        (-math.inf, None, "float('-inf')"),
        (math.nan, DataType.Double, "float('nan')"),
    ],
)
def test_a_constant_stands_where_it_is_used(value, dtype, text):
    lines = listed(lambda fd, x: x * fd.define_scalar(value, dtype), X.int())
    assert lines == [f"T1 = fd.ops.mul(T0, {text})", "fd.add_output(T1)"]


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(0.1, DataType.Float), (2, DataType.Int32), (2.0, DataType.Int), (2**53 + 1, DataType.Double)],
)
def test_a_constant_that_no_number_makes_keeps_its_line(value, dtype):
    assert listed(lambda fd, x: x * fd.define_scalar(value, dtype), X.int())[:2] == [
        f"S1 = fd.define_scalar({value}, dtype={dtype!r})",
        "T2 = fd.ops.mul(T0, S1)",
    ]


def test_a_constant_that_is_an_output_or_is_unused_keeps_its_line():
    def body(fd, x):
        fd.define_scalar(3)
        two = fd.define_scalar(2.0)
        return x * two, two

    assert listed(body) == [
        "S1 = fd.define_scalar(3)",
        "S2 = fd.define_scalar(2.0)",
        "T3 = fd.ops.mul(T0, S2)",
        "fd.add_output(T3)",
        "fd.add_output(S2)",
    ]


def test_constants_stand_in_vectors_keywords_and_operators_on_scalars():
    def body(fd, x):
        one, two = fd.define_scalar(1), fd.define_scalar(2)
        padded = fd.ops.pad(x, fd.define_vector([one, two]), value=one)
        return fd.ops.reshape(padded, fd.define_vector([3, -1])), one + two

    assert listed(body)[:3] == [
        "T1 = fd.ops.pad(T0, [1, 2], value=1)",
        "T2 = fd.ops.reshape(T1, [3, -1])",
        "S3 = fd.ops.add(1, 2)",
    ]


def test_a_scalar_that_makes_a_causal_mask_does_not_become_a_flag():
    def body(fd, q):
        options = {"is_causal": fd.define_scalar(True), "scale": fd.define_scalar(0.5)}
        return fd.ops.sdpfa_fwd(q, q, q, **options)[0]

    assert listed(body, X[None, None])[:2] == [
        "S1 = fd.define_scalar(True)",
        "T2, T3, T4, T5 = fd.ops.sdpfa_fwd(T0, T0, T0, is_causal=S1, scale=0.5)",
    ]


def test_extents_stand_where_they_are_used():
    def body(fd, x):
        _, columns = x.shape
        assert len(x.shape) == 2
        flat = (-x).reshape(columns, -1)
        return flat.reshape(x.shape), fd.ops.size(arg=flat, dim=-1)

    assert listed(body) == [
        "T1 = fd.ops.neg(T0)",
        "T2 = fd.ops.reshape(T1, [T0.size(1), -1])",
        "T3 = fd.ops.reshape(T2, T0.shape())",
        "fd.add_output(T3)",
        "fd.add_output(T2.size(-1))",
    ]


def test_a_loop_has_its_constants_and_extents_in_place():
    def body(fd, x):
        half, rows = fd.define_scalar(0.5), x.size(0)

        def step(i, y, n):
            return y * half + rows, fd.define_scalar(7)

        return fd.ops.for_loop(rows, step, [x, fd.define_scalar(0)])

    assert listed(body)[:-2] == [
        "def body1(S1, T2, T3):",
        "    T4 = fd.ops.mul(T2, 0.5)",
        "    T5 = fd.ops.add(T4, T0.size(0))",
        "    return [T5, 7]",
        "T6, T7 = fd.ops.for_loop(T0.size(0), body1, [T0, 0])",
    ]


def scaled_sine():
    with FusionDefinition() as fd:
        two, x = fd.define_scalar(2.0), fd.from_array(X)
        fd.add_output(y := fd.ops.sin(x) * two / x.size(0))
    return fd, two, y


def test_a_constant_and_its_number_make_one_definition():
    fd = scaled_sine()[0]
    assert fd.id() == define(lambda ops, x: ops.sin(x) * 2.0 / x.size(0), X).id()
    assert repr(FusionDefinition(fd.id())) == repr(fd)


def test_reports_and_operations_have_the_names_of_the_listing():
    fd, two, y = scaled_sine()
    assert repr(y.definition()) == "T3 = fd.ops.truediv(T2, T0.size(0))"
    assert repr(y.definition().input(1).definition()) == "T0.size(0)"
    assert [repr(use) for use in two.uses()] == ["T2 = fd.ops.mul(T1, 2.0)"]
    assert all(f"    {line}\n" in repr(fd) for line in fd.fusion_ir().splitlines())
    assert [tensor.label for tensor in fd.explain([X]).tensors] == ["T0", "T3"]


def test_a_copy_keeps_every_value_and_its_index():
    fd, two, y = scaled_sine()
    clone = FusionDefinition()
    frit.clone(fd, clone)
    assert clone.fusion.outputs()[0].index == y.index
    twin, two = pickle.loads(pickle.dumps((fd, two)))
    twin.add_output(two)
    assert twin.execute([X])[1] == 2


def test_a_schedule_runs_on_a_definition_with_constants_in_place():
    for fd in scaled_sine()[0], FusionDefinition(scaled_sine()[0].id()):
        stage = fd.make_schedule([X])
        stage.merge(0)
        fd.validate([X], [X.sin()], schedule=stage)


PARTS = [0.0, -0.0, 1.0, -2.5, 1e20, -5e-324, math.inf, -math.inf, math.nan, -math.nan]


def bits(number):
    return struct.pack("dd", number.real, number.imag)


def test_a_complex_number_reads_back_exactly():
    assert [literal(z) for z in (2j, 1 - 2j, -1 + 0j)] == ["2j", "1-2j", "-1+0j"]
    for number in (complex(real, imag) for real in PARTS for imag in PARTS):
        text = literal(number)
        parsed = _argument(ast.parse(text, mode="eval").body, {})
        assert bits(eval(text)) == bits(parsed) == bits(number), text


def test_a_file_keeps_complex_constants(tmp_path):
    def body(fd, x):
        return x * fd.define_scalar(1 - 2j) + np.complex64(complex(-0.0, math.inf))

    assert listed(body)[:2] == [
        "T1 = fd.ops.mul(T0, 1-2j)",
        "T2 = fd.ops.add(T1, complex(-0.0, float('inf')))",
    ]
    FusionCache.reset()
    fd = define(lambda ops, x: body(ops._owner(), x), X)
    FusionCache.get().serialize(tmp_path / "cache")
    FusionCache.get().deserialize(tmp_path / "cache")
    assert repr(FusionDefinition(0)) == repr(fd)
