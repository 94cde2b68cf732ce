"""PyTorch's names for the element types and their classes."""

from ._core import dtypes
from ._core.device import Device
from ._core.foreign import COMPLEX32

device = Device
dtype = dtypes.DType

bool = dtypes.bool_
uint8 = dtypes.uint8
uint16 = dtypes.uint16
uint32 = dtypes.uint32
uint64 = dtypes.uint64
int8 = dtypes.int8
int16 = short = dtypes.int16
int32 = int = dtypes.int32
int64 = long = dtypes.int64
float16 = half = dtypes.float16
bfloat16 = dtypes.bfloat16
float8_e4m3fn = dtypes.float8_e4m3fn
float8_e4m3fnuz = dtypes.float8_e4m3fnuz
float8_e5m2 = dtypes.float8_e5m2
float8_e5m2fnuz = dtypes.float8_e5m2fnuz
float8_e8m0fnu = dtypes.float8_e8m0fnu
float32 = float = dtypes.float32
float64 = double = dtypes.float64
complex32 = chalf = COMPLEX32
complex64 = cfloat = dtypes.complex64
complex128 = cdouble = dtypes.complex128

__all__ = [
    "bfloat16",
    "bool",
    "cdouble",
    "cfloat",
    "chalf",
    "complex32",
    "complex64",
    "complex128",
    "device",
    "double",
    "dtype",
    "float",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
    "float16",
    "float32",
    "float64",
    "half",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "long",
    "short",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]
