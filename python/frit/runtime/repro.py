"""Scripts that reproduce a call, on random inputs of the same layouts."""

import ast
import cmath
import contextlib
import math
import platform
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from frit import _core
from frit.runtime.arrays import ML_DTYPES, Borrowed, is_pytorch
from frit.runtime.stand_ins import sketched
from frit.support.errors import Error, InternalError

# Plans depend on an address only modulo this.
_ALIGNMENT = 16


def repro_script(
    imports: Iterable[str], definition: str, inputs: Sequence[Any] | None, call: str
) -> str:
    """The script runs `definition`, and then, if there are `inputs`, the expression `call`."""
    needed = {"import frit", *imports}
    ending = ""
    if inputs is not None:
        pairs = zip(inputs, sketched(inputs), strict=True)
        items = "".join(f"    {_input_source(*pair, needed)},\n" for pair in pairs)
        ending = f"\ninputs = [\n{items}]\noutputs = {call}\n"
    import_lines = "\n".join(sorted(needed, reverse=True))
    return f"{_header()}\n{import_lines}\n\n\n{definition}{ending}"


def attach_script(
    error: InternalError,
    script_for: Callable[[Sequence[Any] | None], str],
    inputs: Sequence[Any] | None,
) -> None:
    if error.script is not None:
        return
    try:
        error.script = script_for(inputs)
    except Error:
        error.script = script_for(None)
    error.args = (f"{error}\n\nThis script should reproduce the fault:\n\n{error.script}",)


def literal(plain: object) -> str:
    """Python for a number, which reads back exactly, or a list of them; and otherwise `repr`."""
    if isinstance(plain, np.generic):
        return literal(float(plain) if isinstance(plain, np.floating) else plain.item())
    if isinstance(plain, list):
        return f"[{', '.join(map(literal, plain))}]"
    if isinstance(plain, complex):
        # A literal is arithmetic, which may change a zero's sign: the real part of `-1j` is -0.0.
        text = repr(plain)
        if cmath.isfinite(plain) and repr(ast.literal_eval(text)) == text:
            return text.strip("()")
        return f"complex({literal(plain.real)}, {literal(plain.imag)})"
    if isinstance(plain, float) and not math.isfinite(plain):
        return f"float('{'-' if math.copysign(1, plain) < 0 else ''}{abs(plain)}')"
    return repr(plain)


def _header() -> str:
    system = _core.system_info()
    versions = [f"Frit {_core.version}", f"Python {platform.python_version()}"]
    if (torch := sys.modules.get("torch")) is not None:
        versions.append(f"PyTorch {torch.__version__}")
    rows = [", ".join(versions), f"CPU: {system.cpu}", *(f"GPU: {gpu}" for gpu in system.gpus)]
    return "".join(f"# {row}\n" for row in rows)


def _input_source(given: Any, sketch: object, imports: set[str]) -> str:
    if not isinstance(sketch, Borrowed):
        return literal(sketch)
    if is_pytorch(given):
        imports.add("import torch")
        return _pytorch_source(sketch, *_value_range(given, sketch))
    imports.add("import numpy as np")
    if sketch.dtype in ML_DTYPES:
        imports.add("import ml_dtypes")
    source = _numpy_source(sketch, *_value_range(given, sketch))
    if sketch.device.is_cpu:
        return source
    return f"frit.Array.copy_of({source}, 'cuda:{sketch.device.index}')"


def _value_range(given: Any, array: Borrowed) -> tuple[int, int]:
    """A half-open range. Integers keep their range, since they may be indices."""
    if array.dtype is _core.DType.bool:
        return 0, 2
    if "int" not in array.dtype.name:
        return -1, 1
    if 0 not in array.sizes and (is_pytorch(given) or isinstance(given, np.ndarray)):
        # A meta tensor has no elements, and a GPU that has faulted gives none.
        with contextlib.suppress(RuntimeError):
            return int(given.min()), min(int(given.max()) + 1, 2**63 - 1)
    return 0, 1


def _placement(array: Borrowed) -> tuple[int, int] | None:
    """The length of a buffer for `array` and its offset there; None if it is plainly row-major."""
    sizes, strides = array.sizes, array.strides
    margin = array.address % _ALIGNMENT // _core.size_of(array.dtype)
    dense = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
    if 0 in sizes or (margin == 0 and list(strides) == dense):
        return None
    reaches = [(size - 1) * stride for size, stride in zip(sizes, strides, strict=True)]
    below = -sum(reach for reach in reaches if reach < 0)
    offset = margin + below + -below % _ALIGNMENT
    return offset + sum(reach for reach in reaches if reach > 0) + 1, offset


def _pytorch_source(array: Borrowed, low: int, high: int) -> str:
    device = "cpu" if array.device.is_cpu else f"cuda:{array.device.index}"
    options = f"dtype=torch.{array.dtype.name}, device={device!r}, low={low}, high={high}"
    if (placement := _placement(array)) is None:
        return f"torch.testing.make_tensor({list(array.sizes)}, {options})"
    length, offset = placement
    layout = f"{list(array.sizes)}, {list(array.strides)}, {offset}"
    return f"torch.testing.make_tensor([{length}], {options}).as_strided({layout})"


def _numpy_source(array: Borrowed, low: int, high: int) -> str:
    name, item = array.dtype.name, _core.size_of(array.dtype)
    draw = f"np.random.{'randint' if 'int' in name or name == 'bool' else 'uniform'}"
    if (placement := _placement(array)) is None:
        return f"{draw}({low}, {high}, {list(array.sizes)}).astype({name!r})"
    length, offset = placement
    buffer = f"{draw}({low}, {high}, {length}).astype({name!r})"
    strides = [stride * item for stride in array.strides]
    return f"np.ndarray({list(array.sizes)}, {name!r}, {buffer}, {offset * item}, {strides})"
