"""The kinds of array that `execute` takes and returns, and those that it refuses."""

import operator
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from fractions import Fraction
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


class SparseMatrix:
    """As much of SciPy's as Frit looks at."""

    nnz = 11


class Table:
    """Like a data frame, it converts to NumPy's array but lends no memory."""

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return X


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
    "in Fortran's order": np.asfortranarray(X),
    "big-endian bfloat16": X.astype(np.dtype(ml_dtypes.bfloat16).newbyteorder(">")),
}


@pytest.mark.parametrize("kind", NUMPY_ARRAYS)
def test_numpy_arrays_are_read_rightly(kind: str) -> None:
    array: Any = NUMPY_ARRAYS[kind]
    got = run(same, array)
    assert type(got) is np.ndarray
    assert got.flags.writeable
    assert (got.shape, got.dtype.name) == (array.shape, array.dtype.name)
    assert got.tolist() == array.astype(np.float64).tolist()


TENSORS = {
    "transposed at an offset": T[1:, 1:].T,
    "expanded": T[0].expand(5, 4),
    "a parameter": torch.nn.Parameter(T),
    "requiring grad": T.clone().requires_grad_() * 2,
    "lazily negated": torch.complex(T, T).conj().imag,
    "lazily zero": torch._efficientzerotensor(3, 4),
    "a view of what is lazily zero": torch._efficientzerotensor(3, 4)[1:],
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


def inference_tensor() -> torch.Tensor:
    with torch.inference_mode():
        return T.clone()


def read_only(array: Any) -> Any:
    array.flags.writeable = False
    return array


def mapped(mode: Any) -> Any:
    with tempfile.NamedTemporaryFile() as file:
        X.tofile(file.name)
        return np.memmap(file.name, X.dtype, mode, shape=X.shape)


ORIGINAL = T.clone()

# Each makes the elements of X. With it is the reason why it cannot be updated, if there is one.
LOOKALIKES: dict[str, tuple[Callable[[], Any], str | None]] = {
    "Fortran": (lambda: X.copy("F"), None),
    "matrix": (lambda: X.copy().view(np.matrix), None),
    "memmap": (lambda: mapped("r+"), None),
    "subclass": (lambda: T.clone().as_subclass(Subclass), None),
    "copy on write": (lambda: torch._lazy_clone(ORIGINAL), None),
    "read-only": (lambda: read_only(X.copy()), "is read-only"),
    "read-only memmap": (lambda: mapped("r"), "is read-only"),
    "parameter": (lambda: torch.nn.Parameter(T.clone()), "is a leaf that requires grad"),
    "inference": (inference_tensor, "is an inference tensor"),
    "big-endian": (lambda: X.astype(">f4"), "through a copy, since its bytes are not in this"),
    "field": (lambda: field_of_records(X), "through a copy, since its elements are not aligned"),
    "negated": (lambda: torch._neg_view(-T), "through a copy, since it is a lazily negated view"),
}


def warmed(body: Callable[..., Any], updates: int = 0) -> frit.FusionDefinition:
    """Its next call finds the plan of a plain one, which has the same signature."""
    fd = define(body, X, updates=updates)
    for plain in (X.copy(), T.clone()):
        fd.execute([plain])
    return fd


@pytest.mark.parametrize("kind", LOOKALIKES)
def test_an_input_is_not_taken_for_the_plain_one_of_an_earlier_call(kind: str) -> None:
    make, obstacle = LOOKALIKES[kind]
    fd = warmed(lambda ops, x: (x * 2, x[1:]))
    expected = [(X * 2).tolist(), X[1:].tolist()]
    for call in (fd.execute, fd.validate):
        assert [output.tolist() for output in call([make()])] == expected
    assert len(fd.explain([make()]).kernels) >= 1
    if obstacle and "through a copy" in obstacle:
        with pytest.raises(frit.BadValueError, match=f"capture: input 0 .*{obstacle}"):
            fd.capture([make()])
    else:
        assert [output.tolist() for output in fd.capture([make()]).replay()] == expected


@pytest.mark.parametrize("kind", LOOKALIKES)
def test_a_target_is_updated_where_it_lies_or_refused(kind: str) -> None:
    make, obstacle = LOOKALIKES[kind]
    fd = warmed(lambda ops, x: x * 2, updates=1)
    for call in (fd.execute, fd.validate, lambda inputs: fd.capture(inputs).replay()):
        target = make()
        with pytest.raises(frit.BadValueError, match=obstacle) if obstacle else nullcontext():
            call([target])
        assert target.tolist() == (X if obstacle else X * 2).tolist()
    assert torch.equal(ORIGINAL, T)


def test_validate_keeps_the_old_elements_of_a_lent_view_of_a_target() -> None:
    x = X.copy()
    define(lambda ops, a, b: a + b, x, x, updates=1).validate([x, Lender(x[::-1])])
    np.testing.assert_array_equal(x, X + X[::-1])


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


@pytest.mark.parametrize(
    "kind", [int, float, np.int8, np.uint64, np.float64, np.longdouble, ml_dtypes.bfloat16]
)
def test_any_number_serves_as_a_float_scalar(kind: Any) -> None:
    (got,) = define(lambda ops, x, scale: x * scale, X, 0.0).execute([X, kind(3)])
    np.testing.assert_array_equal(got, X * 3, strict=True)


def test_a_complex_number_serves_only_as_a_complex_scalar() -> None:
    (got,) = define(lambda ops, x, scale: x * scale, X, 0j).execute([X, 1 - 2j])
    np.testing.assert_array_equal(got, X * (1 - 2j), strict=True)
    with pytest.raises(frit.BadTypeError, match=r"execute: input 1 .*complex"):
        define(lambda ops, x, scale: x * scale, X, 0.0).execute([X, 1j])


@pytest.mark.parametrize("n", [np.int64, np.uint8])
def test_numpys_integers_and_flags_serve_in_a_definition(n: Any) -> None:
    def defined(n: Any, flag: Any) -> frit.FusionDefinition:
        with frit.FusionDefinition() as fd:
            x = fd.define_tensor((n(3), n(4)), (n(4), n(1)))
            y = fd.define_tensor([n(3), n(4)], [flag(True), flag(False)])
            z = fd.define_tensor([-1, n(4)]) + fd.define_tensor([n(4)], flag(True))
            fd.add_output(fd.ops.reshape(x[n(1), n(2) :: -1], (n(3), n(1))))
            fd.add_output(fd.ops.sum(y + z, n(1), flag(True)), [n(0), n(1)])
        return fd

    fd = defined(n, np.bool_)
    assert fd.id() == defined(int, bool).id()
    column, sums = fd.execute((X, X, X, X[0]))
    np.testing.assert_array_equal(column, X[1, 2::-1, None])
    np.testing.assert_array_equal(sums, (2 * X + X[0]).sum(1, keepdims=True))


@pytest.mark.parametrize("other", [np.array(2.0), X, torch.tensor(2.0), Fraction(2)])
@pytest.mark.parametrize("apply", [operator.eq, operator.ne, operator.mul])
def test_an_array_is_no_operand_even_of_a_comparison(apply: Any, other: Any) -> None:
    x = frit.FusionDefinition().from_array(X)
    for operands in ((x, other), (other, x)):
        with pytest.raises(frit.BadTypeError, match=r"must be a frit\.Tensor, a frit\.Scalar or"):
            apply(*operands)


def test_an_array_is_no_axis() -> None:
    with pytest.raises(frit.BadTypeError, match=r"sum: dim must be an integer, not numpy\.ndarray"):
        define(lambda ops, x: ops.sum(x, np.array([0, 1])), X)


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


def freed(start: int = 0) -> torch.Tensor:
    tensor = T.clone()[start:]
    tensor.untyped_storage().resize_(0)
    return tensor


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: np.ma.masked_less(X, 3), " is a masked array"),
        (lambda: X.astype(np.clongdouble), f": the dtype {np.dtype(np.clongdouble)} is not"),
        (lambda: X.astype(ml_dtypes.int4), ": the dtype int4 is not supported"),
        (lambda: X.astype(object), ": the dtype object is not supported"),
        (lambda: T.to(torch.float8_e5m2fnuz), ": the dtype float8_e5m2fnuz is not supported"),
        (lambda: T.to("meta"), " is on meta"),
        (T.to_sparse, " is a torch.sparse_coo tensor"),
        (T.to_sparse_csr, " is a torch.sparse_csr tensor"),
        (lambda: torch.nested.nested_tensor([T[0], T[1]]), " is a nested tensor"),
        (lambda: torch.masked.MaskedTensor(T, T > 3), " is a MaskedTensor"),
        (T.to_mkldnn, " is a torch._mkldnn tensor"),
        (lambda: T.to(torch.complex32), ": the dtype complex32 is not supported"),
        (freed, " has no storage"),
        (lambda: freed(start=1), " has no storage"),
        (lambda: torch._to_functional_tensor(T), " has no storage"),
        (SparseMatrix, f" is a {__name__}.SparseMatrix, which is sparse"),
        (Table, f" is a {__name__}.Table, which lacks DLPack"),
        (lambda: Lender(X, device=10), " is a Lender on DLPack's device 10"),
        (lambda: Lender(X.astype(">f4")), " is a Lender that could not be read"),
        (lambda: Lender(T.to(torch.complex32)), " is a Lender of a dtype that Frit lacks"),
        (lambda: Lender(unaligned(X)), " is a Lender whose elements are not aligned"),
        (lambda: "x", " must be an array or a number, not 'x'"),
        (lambda: None, " must be an array or a number, not None"),
        (lambda: 2**63, " is 9223372036854775808, which does not fit int64"),
    ],
)
def test_what_would_be_misread_is_refused(make: Callable[[], object], complaint: str) -> None:
    fd = warmed(same)
    calls = [fd.execute, fd.validate, fd.capture]
    if complaint != " is on meta":
        calls.append(fd.explain)
    for call in calls:
        with pytest.raises(frit.Error) as raised:
            call([make()])
        assert str(raised.value).startswith(f"execute: input 0{complaint}")


@pytest.mark.parametrize("start", [0, 1])
def test_a_freed_target_is_refused_before_anything_copies_it(start: int) -> None:
    fd = warmed(same, updates=1)
    for call in (fd.execute, fd.validate, fd.capture):
        with pytest.raises(frit.BadValueError, match="input 0 has no storage"):
            call([freed(start)])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_tensor_without_strides_stands_in_for_no_other() -> None:
    with pytest.raises(frit.Unsupported, match="from_pytorch: the tensor is a nested tensor"):
        frit.FusionDefinition().from_pytorch(torch.nested.nested_tensor([T[0], T[1]]))
    with pytest.raises(frit.Unsupported, match=r"input 0 is a torch\.sparse_coo tensor"):
        define(same, T).explain([T.to_sparse().to("meta")])


def test_a_tensor_under_vmap_is_refused() -> None:
    fd = define(same, T[0])
    with pytest.raises(frit.Error, match="input 0 has no storage"):
        torch.vmap(lambda row: fd.execute([row])[0])(T)
