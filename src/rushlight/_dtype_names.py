"""PyTorch's names for the element types and their classes."""

from ._core import dtypes
from ._core.device import Device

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
float32 = float = dtypes.float32
float64 = double = dtypes.float64
complex64 = cfloat = dtypes.complex64
complex128 = cdouble = dtypes.complex128

__all__ = [
    "bfloat16",
    "bool",
    "cdouble",
    "cfloat",
    "complex64",
    "complex128",
    "device",
    "double",
    "dtype",
    "float",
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
