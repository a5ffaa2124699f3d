"""Element types, under nvFuser's names."""

import enum

from frit._core import DType
from frit.support.errors import BadTypeError, Unsupported


class DataType(enum.Enum):
    """The type of a tensor's elements. ``Int`` has 64 bits, and ``Null`` means "infer it"."""

    Bool = "bool"
    UInt8 = "uint8"
    Int8 = "int8"
    Int16 = "int16"
    Int32 = "int32"
    Int = "int64"
    Index = Int
    Half = "float16"
    BFloat16 = "bfloat16"
    Float = "float32"
    Double = "float64"
    Null = "null"

    # Using any of these raises Unsupported.
    UInt64 = "uint64"
    ComplexFloat = "complex64"
    ComplexDouble = "complex128"
    Float8_e4m3fn = "float8_e4m3fn"
    Float8_e5m2 = "float8_e5m2"
    Float8_e8m0fnu = "float8_e8m0fnu"
    Float4_e2m1fn = "float4_e2m1fn"
    Float4_e2m1fn_x2 = "float4_e2m1fn_x2"

    def __repr__(self) -> str:
        return f"DataType.{self.name}"


ITEM_BYTES = {
    **dict.fromkeys((DType.bool, DType.uint8, DType.int8), 1),
    **dict.fromkeys((DType.int16, DType.float16, DType.bfloat16), 2),
    **dict.fromkeys((DType.int32, DType.float32), 4),
    **dict.fromkeys((DType.int64, DType.float64), 8),
}


_CORE_DTYPES = {DataType(name): dtype for name, dtype in DType.__members__.items()}


def find_dtype(name: str, context: str) -> DType:
    """The dtype that NumPy and PyTorch call `name`. An error starts with `context`."""
    if name not in DType.__members__:
        known = ", ".join(DType.__members__)
        raise Unsupported(f"{context} {name} is not supported; Frit has {known}")
    return DType[name]


def to_core(dtype: object, operator: str) -> DType:
    if not isinstance(dtype, DataType) or dtype is DataType.Null:
        raise BadTypeError(f"{operator}: the dtype must be a frit.DataType, not {dtype!r}")
    known = _CORE_DTYPES.get(dtype)
    return find_dtype(dtype.value, f"{operator}: the dtype") if known is None else known


def from_core(dtype: DType) -> DataType:
    return DataType(dtype.name)
