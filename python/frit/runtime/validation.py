"""Compares a fusion's outputs with those that it should have."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from frit._core import Device, DType, size_of, synchronize
from frit.runtime.arrays import ML_DTYPES, Borrowed, borrow, is_pytorch, numpy_view_at
from frit.runtime.own_array import Array
from frit.runtime.program import Program
from frit.support.errors import BadValueError, Error

# (absolute, relative). Float64 has float32's, since its reference may be computed in float32.
_TOLERANCES = {
    DType.float8_e4m3fn: (2**-9, 2**-3),
    DType.float8_e5m2: (2**-16, 2**-2),
    DType.float16: (4e-3, 8e-3),
    DType.bfloat16: (4e-3, 8e-3),
    DType.float32: (1e-5, 1e-5),
    DType.float64: (1e-5, 1e-5),
    DType.complex64: (1e-5, 1e-5),
    DType.complex128: (1e-5, 1e-5),
}

# Comparing makes several temporaries, which should not be as large as the tensors.
_CHUNK = 1 << 20


def validate(
    program: Program,
    references: Sequence[object] | None,
    inputs: Sequence[object],
    device: Device | None,
) -> list[Any]:
    """Runs `program`, and returns its outputs if integers and bools are equal, and floats close.

    The error of a sum scales with its addends, not its result, so no fixed tolerance suits it. An
    element may also differ by as much as the interpreter's does when its sums are so perturbed.
    """
    seed = program.draw_seed(inputs, device)
    targets = program.targets(inputs)
    # Any input may overlap an updated one.
    originals = [_copy(x) for x in inputs] if targets else inputs
    outputs = program.run_seeded(inputs, seed, device)
    results = {f"output {place}": output for place, output in enumerate(outputs)}

    @functools.cache
    def exact() -> list[Any]:
        return program.arranged(program.executable.interpret(originals, seed))

    @functools.cache
    def perturbed() -> list[list[Any]]:
        variants = program.executable.interpret_perturbed(originals, seed)
        return [program.arranged(variant) for variant in variants]

    def slack(place: int, part: slice) -> NDArray[np.float64] | float:
        widest: NDArray[np.float64] | float = 0.0
        for variant in perturbed():
            moved, still = (_read(arrays[place], part) for arrays in (variant, exact()))
            widest = np.fmax(widest, _distance(moved, still))
        return widest

    if program.executable.communicates:
        # Both run collectives, so every rank must call them, even if it needs neither.
        exact()
        perturbed()
    if references is not None and len(references) != len(outputs):
        raise BadValueError(
            f"validate: reference_outputs has length {len(references)}, not {len(outputs)}"
        )
    if references is None:
        results |= {f"updated input {position}": target for position, target in targets.items()}
        references = exact()
    for place, (role, result) in enumerate(results.items()):
        _compare(
            _on_host(result, role),
            _on_host(references[place], f"reference {place}"),
            functools.partial(slack, place),
            f"validate: {role}",
        )
    return outputs


def tolerances(dtype: DType) -> tuple[float, float]:
    return _TOLERANCES.get(dtype, (0.0, 0.0))


def _copy(x: Any) -> object:
    try:
        device = borrow(x, "validate", "an input").device
    except Error:
        # It is a number, or the call will refuse it.
        return x
    if is_pytorch(x):
        return x.detach().clone()
    return x.copy() if isinstance(x, np.ndarray | np.generic) else Array.copy_of(x, str(device))


def _on_host(array: object, role: str) -> Borrowed:
    borrowed = borrow(array, "validate", role)
    if borrowed.device.is_cpu:
        return borrowed
    synchronize()
    return borrow(Array.copy_of(array, "cpu"), "validate", role)


def _compare(
    output: Borrowed,
    reference: Borrowed,
    slack: Callable[[slice], NDArray[np.float64] | float],
    subject: str,
) -> None:
    if list(output.sizes) != list(reference.sizes):
        raise BadValueError(
            f"{subject} has shape {list(output.sizes)}, but should have {list(reference.sizes)}"
        )
    left, right = _elements(output), _elements(reference)
    mismatches, first = 0, ""
    for start in range(0, left.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        got = _decoded(left.flat[part], output.dtype)
        wanted = _decoded(right.flat[part], reference.dtype)
        agree = _agree(got, wanted, output.dtype)
        if not agree.all():
            agree |= _agree(got, wanted, output.dtype, slack(part))
        wrong = np.flatnonzero(~agree)
        if wrong.size != 0 and mismatches == 0:
            index = [int(k) for k in np.unravel_index(start + wrong[0], left.shape)]
            first = f"at {index} it is {got[wrong[0]]}, not {wanted[wrong[0]]}"
        mismatches += wrong.size
    if mismatches != 0:
        raise BadValueError(f"{subject} differs in {mismatches} of {left.size} elements: {first}")


def _agree(
    got: NDArray[Any], wanted: NDArray[Any], dtype: DType, slack: NDArray[np.float64] | float = 0.0
) -> NDArray[np.bool_]:
    if dtype not in _TOLERANCES:
        # Float64 cannot tell large integers apart, so only a real slack lets distance decide.
        return np.asarray((got == wanted) | ((slack > 0) & (_distance(got, wanted) <= slack)))
    absolute, relative = _TOLERANCES[dtype]
    is_close = np.isclose(got, wanted, rtol=relative, atol=absolute, equal_nan=True)
    return np.asarray(is_close | (_distance(got, wanted) < absolute + slack))


def _distance(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(np.abs(np.subtract(a, b, dtype=np.result_type(a, b, np.float64))))


def _read(array: object, part: slice) -> NDArray[Any]:
    borrowed = borrow(array, "validate", "a reference")
    return _decoded(_elements(borrowed).flat[part], borrowed.dtype)


def _elements(array: Borrowed) -> NDArray[Any]:
    """The borrowed memory as a NumPy array, with a float that NumPy lacks as its bits."""
    dtype = f"uint{8 * size_of(array.dtype)}" if array.dtype in ML_DTYPES else array.dtype.name
    if 0 in array.sizes:
        return np.empty(array.sizes, dtype)
    return numpy_view_at(array.address, dtype, array.sizes, array.strides, array.owner)


def _decoded(elements: NDArray[Any], dtype: DType) -> NDArray[Any]:
    if dtype is DType.bfloat16:
        return (elements.astype(np.uint32) << 16).view(np.float32)
    if dtype is DType.float8_e5m2:
        return (elements.astype(np.uint16) << 8).view(np.float16).astype(np.float32)
    if dtype is DType.float8_e4m3fn:
        code = (elements & 0x7F).astype(np.uint16)
        magnitude = np.where(code == 0x7F, np.nan, (code << 7).view(np.float16) * np.float32(256))
        return np.where(elements & 0x80, -magnitude, magnitude)
    return elements.astype(np.float32) if dtype is DType.float16 else elements
