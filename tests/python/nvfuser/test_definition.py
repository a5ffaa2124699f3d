"""Declaring inputs and outputs, executing, validating and explaining."""

import dataclasses
import subprocess
import sys
from typing import Any

import numpy as np
import pytest
import torch
from fusions import define

import frit
from frit import DataType, FusionDefinition
from frit.__main__ import main

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize(
    ("args", "kwargs"),
    [
        ([[-1, 3]], {}),
        ([[2, -1], [True, False], DataType.Float, False, [0, 1]], {}),
        ([], {"shape": (-1, -1), "contiguity": True, "stride_order": [-1, 0]}),
        ([], {"shape": [-1, -1], "contiguity": [None, True]}),
        ([[5, 7], [7, 1]], {}),
        ([[2, 3], [1, 2], DataType.Float, True], {}),
        ([], {"sizes": [5, 7], "strides": [7, 1], "dtype": DataType.Float}),
    ],
)
def test_every_form_of_define_tensor_takes_any_strides(args: Any, kwargs: Any) -> None:
    with FusionDefinition() as fd:
        fd.add_output(fd.define_tensor(*args, **kwargs) + 1)
    for x in (X, np.asfortranarray(X), np.broadcast_to(X[0], (2, 3))):
        np.testing.assert_array_equal(fd.execute([x])[0], x + 1)


def test_an_example_fixes_only_extents_of_one_unless_it_is_static() -> None:
    def add(ops: object, a: Any, b: Any) -> Any:
        return a + b

    column, other = X[:, :1], np.ones((4, 5), np.float32)
    (got,) = define(add, column, X).execute([other[:, :1], other])
    np.testing.assert_array_equal(got, other * 2)
    with pytest.raises(frit.Error, match=r"shape \[4, 1\], but was defined with shape \[2, 1\]"):
        define(add, column, X, static=True).execute([other[:, :1], other])


def test_an_example_needs_no_data() -> None:
    x = FusionDefinition().from_pytorch(torch.empty(2, 3, dtype=torch.bfloat16, device="meta"))
    assert (x.ndim, x.dtype(), x.shape().size) == (2, DataType.BFloat16, 2)


def test_scalars_are_constants_or_inputs() -> None:
    with FusionDefinition() as fd:
        for scalar in (
            fd.define_scalar(),
            fd.define_scalar(DataType.Int32),
            fd.define_scalar(None, dtype=DataType.Bool),
            fd.define_scalar(True),
            fd.define_scalar(3),
            fd.define_scalar(0.1),
            fd.define_scalar(3, DataType.Half),
        ):
            fd.add_output(scalar)
    assert [(output.item(), output.dtype) for output in fd.execute([2, -5, False])] == [
        (2.0, torch.float64),
        (-5, torch.int32),
        (False, torch.bool),
        (True, torch.bool),
        (3, torch.int64),
        (0.1, torch.float64),
        (3.0, torch.float16),
    ]


def test_a_vector_input_is_passed_as_one_list() -> None:
    with FusionDefinition() as fd:
        shape = fd.define_vector(2)
        x = fd.define_tensor([-1, -1])
        fd.add_output(fd.ops.reshape(x, shape))
        fd.add_output(fd.ops.reshape(x, fd.define_vector([shape.at(-1), 1, -1])))
    assert [output.shape for output in fd.execute([[1, 6], X])] == [(1, 6), (6, 1, 1)]


@pytest.mark.parametrize(
    "vectors", [([3, 2, 1], [1, 6]), ([3], [2, 1, 1, 6]), ([3, 2, 1, 1, 6],), ([], [3, 2, 1, 1, 6])]
)
def test_vectors_of_the_wrong_lengths_are_refused_even_with_the_right_total(vectors: Any) -> None:
    with FusionDefinition() as fd:
        x = fd.define_tensor([-1, -1])
        for length in (2, 3):
            fd.add_output(-fd.ops.reshape(x, fd.define_vector(length)))
    copy = FusionDefinition()
    frit.clone(fd, copy)
    assert [y.shape for y in copy.execute([X, [3, 2], [1, 1, 6]])] == [(3, 2), (1, 1, 6)]
    for call in (fd.execute, fd.validate, fd.explain, fd.capture, fd.make_schedule, copy.execute):
        with pytest.raises(frit.BadValueError, match=r"input 1 is \[.*define_vector\(2\); pass"):
            call([X, *vectors])


@pytest.mark.parametrize("make", [lambda x: -x, lambda x: x], ids=["new", "view"])
def test_an_output_with_more_axes_than_numpy_allows_is_refused(make: Any) -> None:
    fd = define(lambda ops, x: ops.reshape(make(x), [2, 3, *[1] * 63]), X)
    with pytest.raises(frit.BadValueError, match="an output has 65 axes, but NumPy's arrays may"):
        fd.execute([X])


def test_stride_order_lays_out_one_output() -> None:
    x = torch.arange(120.0).reshape(2, 3, 4, 5)
    with FusionDefinition() as fd:
        y = -fd.from_pytorch(x)
        fd.add_output(y, [3, 0, 2, 1])
        fd.add_output(fd.ops.stride_order(y, [0, 1, 2, 3]))
    outputs = fd.execute([x])
    assert [output.stride() for output in outputs] == [(60, 1, 15, 3), (1, 2, 6, 24)]
    assert all(torch.equal(output, -x) for output in outputs)


def test_copies_share_memory_with_nothing() -> None:
    with FusionDefinition() as fd:
        x = fd.from_array(X)
        fd.add_output(fd.ops.set(x))
        fd.add_output(fd.ops.set(x))
    first, second = fd.execute([X])
    first += 1
    np.testing.assert_array_equal(second, X)
    np.testing.assert_array_equal(first, X + 1)


def test_a_definition_can_grow_after_it_has_run() -> None:
    with FusionDefinition() as fd:
        x = fd.from_array(X)
        fd.add_output(-x)
    fd.execute([X])
    with fd:
        fd.add_output(x * fd.define_scalar())
    np.testing.assert_array_equal(fd.execute([X, 3.0]), [-X, X * 3])


@pytest.mark.parametrize(
    ("name", "effect"),
    [
        ("check", lambda ops, x, *_: ops.check(x >= 0, "it is negative")),
        ("all_reduce", lambda ops, x, *_: ops.all_reduce(x)),
        ("all_gather", lambda ops, x, *_: ops.for_loop(2, lambda i, y: ops.all_gather(y), x)),
        ("batch_norm", lambda ops, x, m, v: ops.batch_norm(x, None, None, m, v, 1.0, 0.0, True)),
    ],
)
def test_an_operator_with_an_effect_cannot_follow_the_first_call(name: str, effect: Any) -> None:
    inputs = [X, *np.zeros((2, 3), np.float32)]
    fd = define(lambda ops, x, *_: -x, *inputs)
    fd.execute(inputs)
    with pytest.raises(frit.BadValueError, match=rf"^{name}: .* already been .* frit\.clone"):
        effect(fd.ops, *fd.fusion.inputs())

    copy = FusionDefinition()
    frit.clone(fd, copy)
    effect(copy.ops, *copy.fusion.inputs())
    copy.execute(inputs)
    assert inputs[1].any() == (name == "batch_norm")


class Doubler(FusionDefinition):
    attempts = 0

    def definition(self) -> None:
        self.attempts += 1
        self.add_output(self.define_tensor([-1, -1]) * 2)
        if self.attempts == 1:
            raise KeyError("first attempt")


def test_a_subclass_is_defined_when_first_run_and_afresh_if_that_fails() -> None:
    fd = Doubler()
    with pytest.raises(KeyError, match="first attempt"):
        fd.execute([X])
    for _ in range(2):
        np.testing.assert_array_equal(fd.execute([X]), [X * 2])
    assert fd.attempts == 2


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64], ids=str)
def test_validate_returns_the_outputs_if_they_are_right(dtype: torch.dtype) -> None:
    x = torch.arange(-3, 3).reshape(2, 3).to(dtype)
    fd = define(lambda ops, x: abs(ops.transpose(x, 0, 1)), x)
    assert torch.equal(fd.validate([x])[0], x.T.abs())
    assert torch.equal(fd.validate([x], [x.T.abs()])[0], x.T.abs())


def test_validate_allows_rounding_and_nan() -> None:
    x = np.array([2.0, -1.0], np.float32)
    (got,) = define(lambda ops, x: ops.sqrt(x), x).validate([x], [np.array([2**0.5, np.nan])])
    assert np.isnan(got[1])


@pytest.mark.parametrize(
    ("references", "message"),
    [
        ([X + (X > 3)], "output 0 differs in 2 of 6 elements: at [1, 1] it is 4.0, not 5.0"),
        ([X.T], "output 0 has shape [2, 3], but should have [3, 2]"),
        ([X, X], "reference_outputs has length 2, not 1"),
    ],
)
def test_validate_says_what_differs(references: list[Any], message: str) -> None:
    with pytest.raises(frit.Error) as raised:
        define(lambda ops, x: x, X).validate([X], references)
    assert str(raised.value) == f"validate: {message}"


def test_a_report_can_be_edited_and_printed() -> None:
    report = define(lambda ops, x: ops.sin(x), X).explain([X])
    (kernel,) = report.kernels
    assert kernel.scheduler == "pointwise"
    assert isinstance(kernel.binary, bytes)
    assert isinstance(kernel.accesses[0], frit.AccessReport)

    edited = dataclasses.replace(report, fallbacks=[frit.Remark("aten.sort", "no lowering")])
    assert all(word in str(edited) for word in ("pointwise", "aten.sort", "no lowering"))


def test_stats_count_launches() -> None:
    fd = define(lambda ops, x: ops.sin(x), X)
    before = frit.stats()
    fd.execute([X])
    assert frit.stats().launches == before.launches + 1


def test_info_names_the_versions(capsys: pytest.CaptureFixture[str]) -> None:
    assert main(["info"]) == 0
    rows = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert (rows["Frit"], rows["NumPy"]) == (frit.__version__, np.__version__)
    assert rows.keys() >= {"LLVM", "CPU", "Threads"}


def test_frit_runs_without_importing_pytorch() -> None:
    script = """
import sys, numpy, frit
with frit.FusionDefinition() as fd:
    fd.add_output(fd.ops.iota(3))
(output,) = fd.execute([])
print(type(output).__name__, output, "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"ndarray [0 1 2] False\n"
