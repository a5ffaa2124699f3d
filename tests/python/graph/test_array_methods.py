"""Tensors take what NumPy's and PyTorch's users write."""

import numpy as np
import pytest
import torch
from fusions import define, interpret, run
from rebuilding import assert_rebuilds

import frit
from frit import DataType

X = np.sin(np.arange(24, dtype=np.float32)).reshape(2, 3, 4)

REDUCTIONS = ["sum", "prod", "mean", "max", "min", "any", "all", "argmax", "argmin"]


def assert_gives(expression, wanted, x=X):
    fd = define(lambda ops, x: expression(x), x)
    assert_rebuilds(fd, [x])
    np.testing.assert_allclose(interpret(fd, [x])[0], wanted, rtol=1e-5, atol=1e-6, strict=True)


AS_IN_NUMPY = {
    "an extent": lambda x: x.reshape(x.shape[0], -1),
    "a whole shape": lambda x: x.T.reshape(x.shape),
    "a shape and a tuple": lambda x: x.reshape(x.shape[:-1] + (2, 2)),  # noqa: RUF005
    "a tuple and a shape": lambda x: x.reshape((1,) + x.shape[::-1] + (1,)),  # noqa: RUF005
    "the rank": lambda x: x.sum(len(x.shape) - 1),
    "T": lambda x: x.T,
    "T of a vector and of one element": lambda x: x[0, 0].T + x[0, 0, 1].T,
    "reshape to a tuple": lambda x: x.reshape((6, 4)),
    "reshape to one axis": lambda x: x.reshape(-1),
    "reshape to no axes": lambda x: x[:1, :1, 1].reshape(()),
    "transpose of nothing": lambda x: x.transpose(),
    "transpose of axes": lambda x: x.transpose(1, 2, 0),
    "transpose of a tuple": lambda x: x[0].transpose((0, 1)),
    "transpose of a matrix": lambda x: x[0].transpose(1, 0),
    "swapaxes": lambda x: x.swapaxes(0, -1),
    "real": lambda x: x.real,
    "astype of a type": lambda x: x.astype(np.float64),
    "astype of a name": lambda x: (x * 9).astype("int32"),
    "astype of Python's type": lambda x: x.astype(bool),
    "a wider sum": lambda x: x.sum(axis=(0, 2), dtype=np.float64),
    "var": lambda x: x.var(axis=1, ddof=0, keepdims=True),
    "std": lambda x: x.std((0, 1), ddof=2),
    "cumsum of an axis": lambda x: x.cumsum(axis=1),
    "cumsum of everything": lambda x: x.cumsum(dtype=np.float64),
    "cumprod": lambda x: x.cumprod(-1),
}

AS_IN_PYTORCH = {
    "mT": lambda x: x.mT,
    "transpose of two axes": lambda x: x.transpose(0, 1),
    "transpose of a matrix": lambda x: x[0].transpose(-1, -2),
    "permute of axes": lambda x: x.permute(2, 0, 1),
    "permute of a list": lambda x: x.permute([2, 0, 1]),
    "keepdim by position": lambda x: x.mean(1, True),
    "var divides by one less": lambda x: x.var(),
    "std divides by one less": lambda x: x.std(1),
    "correction": lambda x: x.var(dim=[0, 1], correction=0, keepdim=True),
    "cumsum": lambda x: x.cumsum(dim=0, dtype=torch.float64),
}


@pytest.mark.parametrize("name", AS_IN_NUMPY)
def test_it_means_what_it_does_in_numpy(name):
    assert_gives(AS_IN_NUMPY[name], AS_IN_NUMPY[name](X))


@pytest.mark.parametrize("name", AS_IN_PYTORCH)
def test_it_means_what_it_does_in_pytorch(name):
    assert_gives(AS_IN_PYTORCH[name], AS_IN_PYTORCH[name](torch.from_numpy(X)).numpy())


@pytest.mark.parametrize("name", REDUCTIONS)
def test_a_reduction_takes_either_librarys_keywords(name):
    assert_gives(lambda x: getattr(x, name)(), getattr(X, name)())
    assert_gives(lambda x: getattr(x, name)(0), getattr(X, name)(0))
    kept = getattr(X, name)(axis=-2, keepdims=True)
    assert_gives(lambda x: getattr(x, name)(axis=-2, keepdims=True), kept)
    # With `dim`, PyTorch's `max` and `min` also return indices.
    axis = {"axis" if name in ("max", "min") else "dim": -2}
    assert_gives(lambda x: getattr(x, name)(**axis, keepdim=True), kept)


def test_a_shape_unpacks_and_may_still_be_called():
    def body(ops, x):
        batch, rows, columns = x.shape
        assert type(x.shape()) is frit.Vector
        assert x.shape().size == x.shape.size == 3
        return ops.reshape(x, [batch * rows, columns]) / x.shape().at(1)

    np.testing.assert_allclose(run(body, X), X.reshape(6, 4) / 3, rtol=1e-6)


def test_a_method_prints_as_its_operator_with_no_defaults():
    fd = define(lambda ops, x: x.astype(DataType.Double).sum(axis=1, keepdims=True).var(), X)
    assert fd.fusion_ir().splitlines()[1:-1] == [
        "T1 = fd.ops.cast(T0, DataType.Double)",
        "T2 = fd.ops.sum(T1, 1, keepdim=True)",
        "T3 = fd.ops.var(T2)",
    ]


@pytest.mark.parametrize(
    ("kind", "message", "mistake"),
    [
        (TypeError, "sum: give axis or dim, but not both", lambda x: x.sum(0, dim=1)),
        (TypeError, "std: give ddof or correction", lambda x: x.std(ddof=0, correction=0)),
        (TypeError, "sum: keepdim must be a bool", lambda x: x.sum(0, np.float64)),
        (TypeError, "var: too many positional arguments", lambda x: x.var(0, False)),
        (TypeError, "max: got an unexpected keyword argument 'out'", lambda x: x.max(out=x)),
        (TypeError, "max: with dim, .* pass axis=1 .* argmax", lambda x: x.max(dim=1)),
        (TypeError, "min: with dim, .* pass axis=0 .* argmin", lambda x: x.min(dim=0)),
        (TypeError, "astype: the dtype must be a dtype, not None", lambda x: x.astype(None)),
        (TypeError, "astype: the dtype must be a dtype, not 'wide'", lambda x: x.astype("wide")),
        (frit.Unsupported, "astype: the dtype object is not", lambda x: x.astype(object)),
        (ValueError, "mT: the tensor has rank 1", lambda x: x[0, 0].mT),
        (ValueError, r"transpose: on a matrix, .* use \.T", lambda x: x[0].transpose(0, 1)),
        (ValueError, r"transpose: on a matrix, \(-2, -1\)", lambda x: x[0].transpose(-2, -1)),
        (IndexError, "mean: axis 3 is out of range", lambda x: x.mean(3)),
    ],
)
def test_a_mistake_is_named(kind, message, mistake):
    with pytest.raises(kind, match=message) as raised:
        define(lambda ops, x: mistake(x), X)
    assert isinstance(raised.value, frit.Error)
