"""Element types."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from .expectations import is_pytorch_program

Kind = Literal["bool", "unsigned", "signed", "float", "complex"]
Scalar = bool | int | float | complex
Array = np.ndarray[Any, np.dtype[Any]]

BY_NAME: dict[str, DType] = {}


class DType:
    """The type of a tensor's elements. There is one object per type.

    >>> rushlight.float16.itemsize, rushlight.float16.is_floating_point
    (2, True)
    """

    __module__ = "rushlight"  # Pickles name a type there, as in `rushlight.float32`.
    __slots__ = (
        "_bits",
        "_highest",
        "_is_half",
        "_is_held_as_bits",
        "_is_integer",
        "_kind",
        "_lowest",
        "_name",
        "_numpy",
        "is_complex",
        "is_floating_point",
        "is_signed",
        "itemsize",
    )

    def __init__(self, name: str, kind: Kind, held_as: str | None = None) -> None:
        self._name = name
        self._kind = kind
        self._numpy: np.dtype[Any] = np.dtype(held_as or name)
        self.itemsize: int = self._numpy.itemsize
        self.is_floating_point = kind == "float"
        self.is_complex = kind == "complex"
        self.is_signed = kind not in ("bool", "unsigned") and not name.endswith("fnu")
        self._bits = 8 * self.itemsize
        self._is_integer = kind in ("signed", "unsigned")
        # A "half type" is any float narrower than float32, which its arithmetic is done in.
        self._is_half = self.is_floating_point and self.itemsize <= 2
        self._is_held_as_bits = held_as is not None
        self._lowest: int | float
        self._highest: int | float
        if self._is_integer:
            self._lowest = -(1 << (self._bits - 1)) if self.is_signed else 0
            self._highest = self._lowest + (1 << self._bits) - 1
        else:
            self._lowest, self._highest = (0, 1) if kind == "bool" else (-np.inf, np.inf)
        BY_NAME[name] = self

    def to_real(self) -> DType:
        """Return the type of a complex type's parts, or this type if it is real.

        >>> rushlight.complex64.to_real()
        torch.float32
        """
        return BY_NAME[f"float{self._bits // 2}"] if self.is_complex else self

    def to_complex(self) -> DType:
        """Return the narrowest complex type that holds this floating-point type.

        >>> rushlight.float64.to_complex()
        torch.complex128
        """
        if not (self.is_floating_point or self.is_complex):
            raise RuntimeError(f"to_complex: {self} has no complex counterpart")
        return complex128 if self.to_real() is float64 else complex64

    @property
    def __numpy_dtype__(self) -> np.dtype[Any]:
        """Let NumPy take this as a type, since Dask hands it each chunk's."""
        if is_pytorch_program():  # Libraries tell a tensor by its type's being none of NumPy's.
            raise AttributeError("__numpy_dtype__")
        return to_numpy(self)

    def __repr__(self) -> str:
        return f"torch.{self._name}"

    def __reduce__(self) -> str:
        return self._name


def named(name: str) -> DType:
    return BY_NAME[name]


bool_ = DType("bool", "bool")
uint8 = DType("uint8", "unsigned")
uint16 = DType("uint16", "unsigned")
uint32 = DType("uint32", "unsigned")
uint64 = DType("uint64", "unsigned")
int8 = DType("int8", "signed")
int16 = DType("int16", "signed")
int32 = DType("int32", "signed")
int64 = DType("int64", "signed")
float16 = DType("float16", "float")
# NumPy has no bfloat16 and no 8-bit floats, so host arrays hold their bits.
bfloat16 = DType("bfloat16", "float", held_as="uint16")
float8_e4m3fn = DType("float8_e4m3fn", "float", held_as="uint8")
float8_e4m3fnuz = DType("float8_e4m3fnuz", "float", held_as="uint8")
float8_e5m2 = DType("float8_e5m2", "float", held_as="uint8")
float8_e5m2fnuz = DType("float8_e5m2fnuz", "float", held_as="uint8")
float8_e8m0fnu = DType("float8_e8m0fnu", "float", held_as="uint8")
float32 = DType("float32", "float")
float64 = DType("float64", "float")
complex64 = DType("complex64", "complex")
complex128 = DType("complex128", "complex")

FLOAT8 = (float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz, float8_e8m0fnu)
FROM_PYTHON = {bool: bool_, int: int64, float: float64, complex: complex128}
_FROM_NUMPY = {dtype._numpy: dtype for dtype in BY_NAME.values() if not dtype._is_held_as_bits}


def from_numpy(dtype: np.dtype[Any]) -> DType:
    found = _FROM_NUMPY.get(dtype) or BY_NAME.get(dtype.name)
    if found is None:
        raise TypeError(f"NumPy's {dtype} is not a tensor type; those are {', '.join(BY_NAME)}")
    return found


def to_numpy(dtype: DType) -> np.dtype[Any]:
    """Return the NumPy type with the same values, as opposed to the one that holds the bits."""
    if dtype._is_held_as_bits:
        import ml_dtypes

        found: np.dtype[Any] = np.dtype(getattr(ml_dtypes, dtype._name))
        return found
    return dtype._numpy


def integer(bits: int, *, signed: bool = True) -> DType:
    return BY_NAME[f"int{bits}" if signed else f"uint{bits}"]


def widened(dtype: DType) -> DType:
    """Return the type that arithmetic on `dtype` is carried out in."""
    return float32 if dtype._is_half else dtype


def wrap(value: int, dtype: DType) -> int:
    """Return `value` modulo the range of an integer type."""
    lowest = int(dtype._lowest)
    return (value - lowest) % (1 << dtype._bits) + lowest
