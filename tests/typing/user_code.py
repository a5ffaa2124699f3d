"""What a user's type checker sees. `./dev lint` checks this file, and nothing runs it.

Strict mypy reports an `ignore` that is not needed, so each one asserts that a mistake is caught.
"""

import numpy as np
from typing_extensions import assert_type

import frit
from frit import DataType, Scalar, Tensor


def results_have_their_kind(fd: frit.FusionDefinition) -> None:
    x, n = fd.define_tensor([-1, 4]), fd.define_scalar(dtype=DataType.Int)
    assert_type(fd.ops.exp(x), Tensor)
    assert_type(fd.ops.exp(n), Scalar)
    assert_type(fd.ops.add(n, x), Tensor)
    assert_type(fd.ops.add(n, 1), Scalar)
    assert_type(fd.ops.where(x > 0, 1.0, np.float32(2)), Tensor)
    assert_type(fd.ops.addcmul(n, n, x, 2), Tensor)
    assert_type(fd.ops.cast(x, DataType.Half), Tensor)
    assert_type(fd.ops.sum(x, dims=[1], keepdim=True), Tensor)
    assert_type(fd.ops.reshape(x, (x.size(0) * 2, 2)), Tensor)
    assert_type(-x[1:] * n + 1, Tensor)
    assert_type(n * x, Tensor)
    assert_type(x == 1, Tensor)
    assert_type(2 * abs(n) // n, Scalar)


def tensors_have_numpys_methods(x: Tensor) -> None:
    rows, _ = x.shape
    assert_type(rows, Scalar)
    assert_type(x.shape[0], Scalar)
    assert_type(x.shape().at(0), Scalar)
    assert_type(x.T.mT.real, Tensor)
    assert_type(x.sum(axis=0, keepdims=True).max(axis=[0]).var(ddof=0).cumsum(0), Tensor)
    assert_type(x.reshape(rows, -1).reshape(x.shape[1:]).astype(np.float32), Tensor)
    assert_type(x * 1j, Tensor)
    x.sum(axes=0)  # type: ignore[call-arg]


def reports_have_their_fields(fd: frit.FusionDefinition) -> None:
    assert_type(fd.explain([np.ones(3)]).kernels[0].accesses[0].vector_width, int)
    assert_type(frit.explain(abs, 1, target="cpu"), frit.Report)
    assert_type(fd.capture([]), frit.CommandBuffer)
    assert_type(fd.make_schedule([]).rfactor([0]), frit.Stage)


def mistakes_are_caught(fd: frit.FusionDefinition, x: Tensor) -> None:
    fd.ops.expp(x)  # type: ignore[attr-defined]
    fd.ops.add(x)  # type: ignore[call-overload]
    fd.ops.exp("x")  # type: ignore[call-overload]
    fd.ops.sum(x.size(0) + 1)  # type: ignore[arg-type]
    fd.add_output(x + "1")  # type: ignore[arg-type]


@frit.LruFusionCache()
def cached(rank: int) -> frit.FusionDefinition:
    return frit.FusionDefinition()


assert_type(cached(2), frit.FusionDefinition)
assert_type(cached.num_fusions(), int)
