"""The words for sizes, types, times and counts."""

from collections.abc import Sequence

_SHORT_DTYPES = {"bfloat": "bf", "float": "f", "uint": "u", "int": "i"}


def amount(size: int) -> str:
    """Such as "512 B" or "1.5 MiB"."""
    scaled, units = float(size), ["B", "KiB", "MiB", "GiB", "TiB"]
    while scaled >= 1024 and len(units) > 1:
        scaled, units = scaled / 1024, units[1:]
    return f"{scaled:.1f}".removesuffix(".0") + f" {units[0]}"


def type_text(dtype: str, shape: Sequence[int]) -> str:
    """Such as "bf16[2,128]". An extent that depends on data is "?"."""
    stem = dtype.rstrip("0123456789")
    extents = ",".join("?" if extent < 0 else str(extent) for extent in shape)
    return f"{dtype.replace(stem, _SHORT_DTYPES.get(stem, stem))}[{extents}]"


def duration(seconds: float) -> str:
    """Such as "4.21 ms" or "87.0 us"."""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    scaled = seconds * scale
    return f"{scaled:.{0 if scaled >= 100 else 1 if scaled >= 10 else 2}f} {unit}"


def times(name: str, count: int) -> str:
    return name if count == 1 else f"{name} x {count}"
