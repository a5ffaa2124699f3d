"""Element types, under nvFuser's names."""

import enum

from frit._core import DType
from frit.support.errors import BadTypeError, Unsupported


class DataType(enum.Enum):
    """The type of a tensor's elements. ``Int`` has 64 bits, and ``Null`` means "infer it"."""

    Bool = "bool"
    UInt8 = "uint8"
    Int8 = "int8"
    UInt16 = "uint16"
    Int16 = "int16"
    UInt32 = "uint32"
    Int32 = "int32"
    UInt64 = "uint64"
    Int = "int64"
    Index = Int
    Float8_e4m3fn = "float8_e4m3fn"
    Float8_e5m2 = "float8_e5m2"
    Half = "float16"
    BFloat16 = "bfloat16"
    Float = "float32"
    Double = "float64"
    ComplexFloat = "complex64"
    ComplexDouble = "complex128"
    Null = "null"

    # Using any of these raises Unsupported.
    Float8_e8m0fnu = "float8_e8m0fnu"
    Float4_e2m1fn = "float4_e2m1fn"
    Float4_e2m1fn_x2 = "float4_e2m1fn_x2"

    def __repr__(self) -> str:
        return f"DataType.{self.name}"


COMPLEX_DTYPES = (DataType.ComplexFloat, DataType.ComplexDouble)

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
