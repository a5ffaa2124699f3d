"""The kinds of array that `execute` takes and returns, and those that it refuses."""

import subprocess
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
import torch
from fusions import define, run

import frit
from frit import DataType, _core

ml_dtypes = pytest.importorskip("ml_dtypes")

X = np.arange(12, dtype=np.float32).reshape(3, 4)
T = torch.from_numpy(X)


def same(ops: Any, x: Any) -> Any:
    return ops.set(x)


def unaligned(array: Any) -> Any:
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1)


def field_of_records(array: Any) -> Any:
    records = np.zeros(array.shape, [("value", array.dtype), ("flag", "u1")])
    records["value"] = array
    return records["value"]


class Subclass(torch.Tensor):
    pass


class Lender:
    """An array that speaks only DLPack."""

    def __init__(self, array: Any, device: int = 1) -> None:
        self.array = array
        self.device = device

    def __dlpack__(self, **options: Any) -> Any:
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device, 0


class StandardArray(Lender):
    """An array of a library that follows the array API standard."""

    def __array_namespace__(self) -> Any:
        return SimpleNamespace(
            from_dlpack=lambda array: StandardArray(np.from_dlpack(array).copy())
        )


@pytest.mark.parametrize("name", _core.DType.__members__)
def test_each_dtype_crosses_in_both_libraries(name: str) -> None:
    array = X.astype(ml_dtypes.bfloat16 if name == "bfloat16" else name)
    np.testing.assert_array_equal(run(same, array), array, strict=True)
    tensor = T.to(getattr(torch, name))
    torch.testing.assert_close(run(same, tensor), tensor, rtol=0, atol=0)


NUMPY_ARRAYS = {
    "reversed": X[::-1, ::-2],
    "read-only and repeated": np.broadcast_to(X[0], (5, 4)),
    "big-endian": X.astype(">f4"),
    "unaligned": unaligned(X),
    "a field of records": field_of_records(X),
    "long long": X.astype(np.longlong),
    "strided bfloat16": X.astype(ml_dtypes.bfloat16).T[::-1],
    "empty": X[:0],
    "without axes": np.array(2.5),
    "a scalar": np.float32(2.5),
    "a float64 scalar": np.float64(2.5),
    "of a subclass": X.view(np.recarray),
}


@pytest.mark.parametrize("kind", NUMPY_ARRAYS)
def test_numpy_arrays_are_read_rightly(kind: str) -> None:
    array: Any = NUMPY_ARRAYS[kind]
    got = run(same, array)
    assert type(got) is np.ndarray
    assert got.flags.writeable
    assert (got.shape, got.dtype.name) == (array.shape, array.dtype.name)
    assert got.tolist() == array.tolist()


TENSORS = {
    "transposed at an offset": T[1:, 1:].T,
    "expanded": T[0].expand(5, 4),
    "a parameter": torch.nn.Parameter(T),
    "requiring grad": T.clone().requires_grad_() * 2,
    "lazily negated": torch.complex(T, T).conj().imag,
    "lazily zero": torch._efficientzerotensor(3, 4),
    "unaligned": torch.frombuffer(bytearray(b"\0" + X.tobytes()), dtype=T.dtype, offset=1),
    "empty": torch.empty(0, 4),
    "without axes": torch.tensor(2.5),
    "of a subclass": T.as_subclass(Subclass),
}


@pytest.mark.parametrize("kind", TENSORS)
def test_pytorch_tensors_are_read_rightly(kind: str) -> None:
    tensor = TENSORS[kind]
    fd = define(same, tensor)
    for _ in range(2):
        (got,) = fd.execute([tensor])
        assert type(got) is torch.Tensor
        assert got.shape == tensor.shape
        assert torch.equal(got, tensor.detach().clone())


def test_pytorch_owns_its_outputs() -> None:
    assert run(same, T).resize_(1000).numel() == 1000


def test_outputs_are_on_the_cpu_whatever_the_default_device() -> None:
    with torch.device("meta"):
        got = run(same, T)
    assert torch.equal(got, T)


def test_one_pytorch_input_makes_the_outputs_pytorchs() -> None:
    assert torch.equal(run(lambda ops, a, b: a + b, X, T), T * 2)


def test_an_older_pytorch_takes_the_slower_routes() -> None:
    script = """
import torch, frit
torch.Tensor.__dlpack_c_exchange_api__ = None
del torch._C._dynamo.guards._empty_strided_cpu
x = torch.arange(6).reshape(2, 3).T
torch.set_default_device("meta")
with frit.FusionDefinition() as fd:
    fd.add_output(-fd.from_pytorch(x))
print(fd.execute([x])[0].tolist())
"""
    printed = subprocess.check_output([sys.executable, "-c", script])
    assert printed == b"[[0, -3], [-1, -4], [-2, -5]]\n"


def test_a_bare_dlpack_array_gives_numpy_outputs() -> None:
    np.testing.assert_array_equal(run(same, Lender(T[1:].T)), X[1:].T, strict=True)


def test_an_array_api_library_gets_its_own_arrays_back() -> None:
    got = run(lambda ops, x: x + 1, StandardArray(X[::-1]))
    assert isinstance(got, StandardArray)
    np.testing.assert_array_equal(got.array, X[::-1] + 1)


@pytest.mark.parametrize("number", [3, 3.0, np.int8(3), np.float64(3), ml_dtypes.bfloat16(3)])
def test_any_number_serves_as_a_float_scalar(number: Any) -> None:
    (got,) = define(lambda ops, x, scale: x * scale, X, 0.0).execute([X, number])
    np.testing.assert_array_equal(got, X * 3, strict=True)


def test_many_inputs() -> None:
    arrays = [X + offset for offset in range(100)]
    np.testing.assert_array_equal(run(lambda ops, *terms: sum(terms), *arrays), sum(arrays))


def test_a_call_keeps_no_reference() -> None:
    inputs = [X.copy(), T.clone(), X.astype(">f4")]
    fd = define(lambda ops, a, b, c: a + b + c, *inputs)
    before = [sys.getrefcount(array) for array in inputs]
    fd.execute(inputs)
    assert [sys.getrefcount(array) for array in inputs] == before


def test_a_bfloat16_output_needs_ml_dtypes(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(frit.Unsupported, match="install ml_dtypes"):
        run(lambda ops, x: ops.cast(x, DataType.BFloat16), X)


def freed() -> torch.Tensor:
    tensor = T.clone()
    tensor.untyped_storage().resize_(0)
    return tensor


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: np.ma.masked_less(X, 3), " is a masked array"),
        (lambda: X.astype(np.complex64), ": the dtype complex64 is not supported"),
        (lambda: X.astype(np.uint32), ": the dtype uint32 is not supported"),
        (lambda: X.astype(object), ": the dtype object is not supported"),
        (lambda: T.to(torch.float8_e5m2), ": the dtype float8_e5m2 is not supported"),
        (lambda: T.to("meta"), " is on meta"),
        (T.to_sparse, " is a torch.sparse_coo tensor"),
        (T.to_sparse_csr, " is a torch.sparse_csr tensor"),
        (lambda: torch.nested.nested_tensor([T[0], T[1]]), " is a nested tensor"),
        (lambda: torch.masked.MaskedTensor(T, T > 3), " is a MaskedTensor"),
        (freed, " has no storage"),
        (lambda: Lender(X, device=10), " is a Lender on DLPack's device 10"),
        (lambda: Lender(X.astype(">f4")), " is a Lender that could not be read"),
        (lambda: Lender(X.astype(np.uint16)), " is a Lender of a dtype that Frit lacks"),
        (lambda: Lender(unaligned(X)), " is a Lender whose elements are not aligned"),
        (lambda: "x", " must be an array or a number, not 'x'"),
        (lambda: None, " must be an array or a number, not None"),
        (lambda: 2**63, " is 9223372036854775808, which does not fit 64 bits"),
        (lambda: 1j, " is 1j, but complex numbers are not supported"),
    ],
)
def test_what_would_be_misread_is_refused(make: Callable[[], object], complaint: str) -> None:
    fd = define(same, T)
    with pytest.raises(frit.Error) as raised:
        fd.execute([make()])
    assert str(raised.value).startswith(f"execute: input 0{complaint}")


def test_a_tensor_under_vmap_is_refused() -> None:
    fd = define(same, T[0])
    with pytest.raises(frit.Error, match="input 0 has no storage"):
        torch.vmap(lambda row: fd.execute([row])[0])(T)
