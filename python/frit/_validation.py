"""Compares a fusion's outputs with those that it should have."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from frit._arrays import Borrowed, borrow
from frit._core import DType
from frit._errors import BadValueError

# (absolute, relative). Float64 has float32's, since its reference may well have been computed so.
_TOLERANCES = {
    DType.float16: (4e-3, 8e-3),
    DType.bfloat16: (4e-3, 8e-3),
    DType.float32: (1e-5, 1e-5),
    DType.float64: (1e-5, 1e-5),
}

# Comparing makes several temporaries, which should not be as large as the tensors.
_CHUNK = 1 << 20


def compare(outputs: Sequence[object], references: Sequence[object]) -> None:
    """Raises an error unless integers and bools are equal, and floats close."""
    if len(outputs) != len(references):
        raise BadValueError(
            f"validate: reference_outputs has length {len(references)}, not {len(outputs)}"
        )
    for position, (output, reference) in enumerate(zip(outputs, references, strict=True)):
        _compare_one(
            borrow(output, "validate", f"output {position}"),
            borrow(reference, "validate", f"reference {position}"),
            f"validate: output {position}",
        )


def _compare_one(output: Borrowed, reference: Borrowed, subject: str) -> None:
    if list(output.sizes) != list(reference.sizes):
        raise BadValueError(
            f"{subject} has shape {list(output.sizes)}, but should have {list(reference.sizes)}"
        )
    left, right = _elements(output), _elements(reference)
    mismatches, first = 0, ""
    for start in range(0, left.size, _CHUNK):
        got = _decoded(left.flat[start : start + _CHUNK], output.dtype)
        wanted = _decoded(right.flat[start : start + _CHUNK], reference.dtype)
        wrong = np.flatnonzero(~_agree(got, wanted, output.dtype))
        if wrong.size != 0 and mismatches == 0:
            index = [int(k) for k in np.unravel_index(start + wrong[0], left.shape)]
            first = f"at {index} it is {got[wrong[0]]}, not {wanted[wrong[0]]}"
        mismatches += wrong.size
    if mismatches != 0:
        raise BadValueError(f"{subject} differs in {mismatches} of {left.size} elements: {first}")


def _agree(got: NDArray[Any], wanted: NDArray[Any], dtype: DType) -> NDArray[np.bool_]:
    if dtype not in _TOLERANCES:
        return np.asarray(got == wanted)
    absolute, relative = _TOLERANCES[dtype]
    return np.asarray(np.isclose(got, wanted, rtol=relative, atol=absolute, equal_nan=True))


def _elements(array: Borrowed) -> NDArray[Any]:
    """The borrowed memory as a NumPy array, with bfloat16 as its bits."""
    dtype = np.dtype("uint16" if array.dtype is DType.bfloat16 else array.dtype.name)
    if 0 in array.sizes:
        return np.empty(array.sizes, dtype)
    interface = {
        "version": 3,
        "data": (array.address, True),
        "typestr": dtype.str,
        "shape": tuple(array.sizes),
        "strides": tuple(stride * dtype.itemsize for stride in array.strides),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array.owner))


def _decoded(elements: NDArray[Any], dtype: DType) -> NDArray[Any]:
    if dtype is DType.bfloat16:
        return (elements.astype(np.uint32) << 16).view(np.float32)
    return elements.astype(np.float32) if dtype is DType.float16 else elements
