"""Mistakes raise errors that name the operator and the values, and leave the definition usable."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from fusions import define

import frit
from frit import DataType, FusionDefinition, Unsupported

X = np.arange(24, dtype=np.float32).reshape(4, 6)

Mistake = Callable[[Any, Any], object]


def foreign() -> frit.Tensor:
    return FusionDefinition().define_tensor([4, 6])


def assert_raises(kind: type[Exception], message: str, action: Callable[[], object]) -> None:
    with pytest.raises(kind) as raised:
        action()
    assert isinstance(raised.value, frit.Error)
    assert str(raised.value) == message


# Each is given the definition, and a float32 tensor of shape [4, 6].
DEFINITION_MISTAKES: dict[type[Exception], dict[str, Mistake]] = {
    ValueError: {
        "reshape: cannot view [4, 6] (24 elements) as [5, -1]: 24 is not a multiple of 5": (
            lambda fd, x: fd.ops.reshape(x, [5, -1])
        ),
        "add: the shapes [4, 6] and [4] do not broadcast: 4 is neither 6 nor 1": (
            lambda fd, x: x + x[:, 0]
        ),
        "mul: operand 1, a Tensor(ndim=2, dtype=DataType.Float), belongs to another definition": (
            lambda fd, x: x * foreign()
        ),
        "sin: operand 0, a Tensor(ndim=2, dtype=DataType.Float), belongs to another definition": (
            lambda fd, x: fd.ops.sin(foreign())
        ),
        "reshape: new_shape[0], a Scalar(dtype=DataType.Int), belongs to another definition": (
            lambda fd, x: fd.ops.reshape(x, foreign().shape())
        ),
        "add_output: the output, a Scalar(dtype=DataType.Int), belongs to another definition": (
            lambda fd, x: fd.add_output(foreign().size(0))
        ),
        "permute: axis 1 appears twice in [1, -1]": lambda fd, x: fd.ops.permute(x, [1, -1]),
        "permute: [1] is not a permutation of the axes of [4, 6]": (
            lambda fd, x: fd.ops.permute(x, [1])
        ),
        "squeeze: axis 0 of [4, 6] has extent 4, not 1": lambda fd, x: fd.ops.squeeze(x, [0]),
        "flatten: the first axis, 1, comes after the last, 0": (
            lambda fd, x: fd.ops.flatten(x, 1, 0)
        ),
        "expand: cannot broadcast [4, 6] to [8, 6]: only an extent of 1 stretches": (
            lambda fd, x: fd.ops.expand(x, [8, 6])
        ),
        "expand: cannot expand [4, 6] to [6], which has fewer axes": (
            lambda fd, x: fd.ops.expand(x, [6])
        ),
        "broadcast: 1 of the 2 flags are false, but the shape [4, 6] has rank 2": (
            lambda fd, x: fd.ops.broadcast(x, [True, False])
        ),
        "broadcast_in_dim: the shape [4, 6] needs a place for each axis, but was given [0]": (
            lambda fd, x: fd.ops.broadcast_in_dim(x, [4, 6], [0])
        ),
        "slice: the shape [4, 6] needs 2 ends, one for each axis, but was given 1": (
            lambda fd, x: fd.ops.slice(x, [0, 0], [1])
        ),
        "slice: the step along axis 1 is 0, but must be positive; flip reverses an axis": (
            lambda fd, x: x[1:, ::0]
        ),
        "pad: the widths [1, 2, 3] must be pairs, and at most one for each axis of [4, 6]": (
            lambda fd, x: fd.ops.pad(x, [1, 2, 3])
        ),
        "pad: the widths (-5, 0) crop axis 0 of [4, 8] to the extent -1": (
            lambda fd, x: fd.ops.pad(x, [1, 1, -5, 0])
        ),
        "cat: there are no tensors to join": lambda fd, x: fd.ops.cat([]),
        "cat: the dtypes float32 and bool differ; cast one of them": (
            lambda fd, x: fd.ops.cat([x, x > 0])
        ),
        "triu: the shape [6] has fewer than two axes": lambda fd, x: fd.ops.triu(x[0]),
        "where: the condition is float32, not bool": lambda fd, x: fd.ops.where(x, x, 0),
        "bitwise_and: float32 operands are not allowed": lambda fd, x: x & 1,
        "bitcast: cannot view the bits of float32 as int64 with no axis to rescale": (
            lambda fd, x: fd.ops.bitcast(x[0, 0], DataType.Int)
        ),
        "gelu: approximate must be 'none' or 'tanh', not 'erf'": lambda fd, x: fd.ops.gelu(
            x, "erf"
        ),
        "iota: the step is 0": lambda fd, x: fd.ops.iota(3, 0, 0),
        "iota: the start is inf, but must be finite": (
            lambda fd, x: fd.ops.iota(3, np.inf, 1, DataType.Float)
        ),
        "full: the shape [-2] has a negative extent": (
            lambda fd, x: fd.ops.full([-2], 0, DataType.Int)
        ),
        "stride_order: [0, 2] is not a permutation of 2 axes": (
            lambda fd, x: fd.add_output(x, [0, 2])
        ),
        "define_tensor: the shape [-2] has the extent -2; use -1 for one known at run time": (
            lambda fd, x: fd.define_tensor([-2])
        ),
        "define_tensor: the contiguity [True] does not fit the shape [2, 2]": (
            lambda fd, x: fd.define_tensor([2, 2], [True])
        ),
        "define_tensor: the strides [1] do not fit the sizes [2, 2]": (
            lambda fd, x: fd.define_tensor([2, 2], [1])
        ),
        "define_tensor: the stride_order [0, 0] is not a permutation of 2 axes": (
            lambda fd, x: fd.define_tensor([2, 2], stride_order=[0, 0])
        ),
    },
    IndexError: {
        "cat: axis 2 is out of range for rank 2": lambda fd, x: fd.ops.cat([x, x], 2),
        "size: axis -3 is out of range for rank 2": lambda fd, x: x.size(-3),
        "select: index -5 is out of range for axis 0 of [4, 6]": lambda fd, x: x[-5],
        "index: there are 3 indices for rank 2": lambda fd, x: x[0, 0, 0],
    },
    TypeError: {
        "sin: takes 1 operand, but was given 2": lambda fd, x: fd.ops.sin(x, x),
        "add: operand 1 must be a frit.Tensor, a frit.Scalar or a number, not numpy.ndarray": (
            lambda fd, x: fd.ops.add(x, X)
        ),
        "flip: dims[0] must be an integer, not 1.0": lambda fd, x: fd.ops.flip(x, [1.0]),
        "flip: dims must be a list or a tuple, not 1": lambda fd, x: fd.ops.flip(x, 1),
        "flip: arg must be a frit.Tensor, not frit.Scalar": (
            lambda fd, x: fd.ops.flip(x.size(0), [0])
        ),
        "cast: the dtype must be a frit.DataType, not 'half'": lambda fd, x: fd.ops.cast(x, "half"),
        "iota: the length must be an integer scalar, not a float64 scalar; to divide sizes, "
        "use //": (lambda fd, x: fd.ops.iota(2.5)),
        "iota: the step is float64, but the dtype is int64": lambda fd, x: fd.ops.iota(2, 0, 0.5),
        "pad: the value must be a scalar, not a tensor of shape [4, 6]": (
            lambda fd, x: fd.ops.pad(x, [1, 1], x)
        ),
        "define_tensor: shape[0] is 9223372036854775808, which does not fit int64": (
            lambda fd, x: fd.define_tensor([2**63])
        ),
        "define_tensor: got an unexpected keyword argument 'type'": (
            lambda fd, x: fd.define_tensor([2], type=DataType.Int)
        ),
        "Scalar(dtype=DataType.Bool) has no value until the fusion runs; use ops.where to choose": (
            lambda fd, x: max(x.size(0), 1)
        ),
    },
    Unsupported: {
        "sched.split: Frit does not support per-tensor schedules (see make_schedule) yet": (
            lambda fd, x: fd.sched.split(x, 0, 2)
        ),
        "cast: the dtype float8_e8m0fnu is not supported; Frit has bool, uint8, int8, uint16, "
        "int16, uint32, int32, uint64, int64, float8_e4m3fn, float8_e5m2, float16, bfloat16, "
        "float32, float64, complex64, complex128": (
            lambda fd, x: fd.ops.cast(x, DataType.Float8_e8m0fnu)
        ),
    },
}

# Each is passed to a fusion of a float32 tensor of shape [-1, 6], and an integer.
INPUT_MISTAKES: dict[type[Exception], dict[str, Any]] = {
    ValueError: {
        "execute: the fusion takes 2 inputs, but was given 1": [X],
        "execute: input 0 has rank 1 (shape [6]), but was defined with rank 2 (shape [-1, 6])": (
            [X[0], 3]
        ),
        "execute: input 0 has shape [6, 4], but was defined with shape [-1, 6]: axis 1 has size 4, "
        "not 6": [X.T, 3],
        "reshape: cannot view [4, 6] (24 elements) as [5, -1]: 24 is not a multiple of 5": [X, 5],
    },
    TypeError: {
        "execute: input 0 has dtype int32, but was defined with dtype float32": (
            [X.astype(np.int32), 3]
        ),
        "execute: input 0 is a scalar, but was defined as a tensor of float32 [-1, 6]": [3, 3],
        "execute: input 1 is a tensor, but was defined as a scalar of int64": [X, X],
        "execute: input 1 is the float 1.5, but was defined as a scalar of int64": [X, 1.5],
        "execute: the inputs must be a list or a tuple, not numpy.ndarray": X,
    },
}


def each(mistakes: dict[type[Exception], dict[str, Any]]) -> pytest.MarkDecorator:
    rows = [
        pytest.param(kind, message, mistake, id=message[:40])
        for kind, group in mistakes.items()
        for message, mistake in group.items()
    ]
    return pytest.mark.parametrize(("kind", "message", "mistake"), rows)


def test_a_size_must_be_arithmetic_that_the_compiler_can_follow() -> None:
    fd = FusionDefinition()
    divisor = fd.ops.gcd(fd.define_tensor([-1]).size(0), 2)
    message = (
        "iota: the length comes from gcd, but a size must be integer arithmetic on constants, "
        "extents and scalar inputs that neither overflows nor divides by zero, and is not too long"
    )
    assert_raises(frit.Unsupported, message, lambda: fd.ops.iota(divisor))


@each(DEFINITION_MISTAKES)
def test_a_mistake_in_a_definition(kind: type[Exception], message: str, mistake: Mistake) -> None:
    with FusionDefinition() as fd:
        x = fd.define_tensor([4, 6])
        assert_raises(kind, message, lambda: mistake(fd, x))
        fd.add_output(-x)
    np.testing.assert_array_equal(fd.execute([X]), [-X])


@each(INPUT_MISTAKES)
def test_a_mistake_in_the_inputs(kind: type[Exception], message: str, mistake: Any) -> None:
    with FusionDefinition() as fd:
        x = fd.define_tensor([-1, 6])
        fd.add_output(fd.ops.reshape(x, [fd.define_scalar(DataType.Int), -1]))
    # Before any plan exists, and after.
    for _ in range(2):
        assert_raises(kind, message, lambda: fd.execute(mistake))
        np.testing.assert_array_equal(fd.execute([X, 3]), [X.reshape(3, 8)])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda ops, x, y: x + y, "add: the shapes [4, 6] and [1, 6] do not match"),
        (
            lambda ops, x, y: ops.squeeze(x, [0]),
            "squeeze: cannot broadcast [4, 6] to [1, 6]: only an extent of 1 stretches",
        ),
        (lambda ops, x, y: y[2], "select: index 2 is out of range for axis 0 of [1, 6]"),
    ],
)
def test_extents_known_at_run_time_are_checked_then(body: Callable[..., Any], message: str) -> None:
    assert_raises(frit.Error, message, lambda: define(body, X, X).execute([X, X[:1]]))


def test_a_fusion_with_no_output() -> None:
    with FusionDefinition() as fd:
        x = fd.from_array(X)
    message = "execute: the fusion has no output; call add_output"
    assert_raises(ValueError, message, lambda: fd.execute([X]))
    fd.add_output(-x)
    np.testing.assert_array_equal(fd.execute([X]), [-X])


def test_a_call_that_fails_halfway_leaves_nothing_to_fail_later() -> None:
    with FusionDefinition() as fd:
        x = fd.define_tensor([4, -1])
        # The last axis is cropped by more than it will hold, before the first is refused.
        with pytest.raises(frit.Error, match="crop axis 0"):
            fd.ops.pad(x, [-100, 0, -5, 0])
        fd.add_output(-x)
    np.testing.assert_array_equal(fd.execute([X]), [-X])


def test_another_device_is_unsupported() -> None:
    fd = define(lambda ops, x: -x, X)
    message = "execute: the device is mps, but Frit runs on 'cpu' and 'cuda:N'"
    assert_raises(Unsupported, message, lambda: fd.execute([X], device="mps"))
    with pytest.raises(frit.BadTypeError, match="the device must be a string or an index"):
        fd.execute([X], device=["cpu"])
    np.testing.assert_array_equal(fd.execute([X], device="cpu"), [-X])
