"""Arithmetic with a defined result for every input, built on the builder's raw instructions."""

from __future__ import annotations

from .._core import dtypes
from .._core.dtypes import bool_, float32, float64, int32, int64
from . import builder
from .builder import Value, where


def add(a: Value, b: Value) -> Value:
    return a | b if a.dtype is bool_ else a + b


def multiply(a: Value, b: Value) -> Value:
    return a & b if a.dtype is bool_ else a * b


def maximum(a: Value, b: Value) -> Value:
    """Return the greater, NaN if either is, and `b` if they are equal."""
    if a.dtype.is_floating_point:
        return where(a.ne(a), a, builder.maximum(a, b))
    return a | b if a.dtype is bool_ else builder.maximum(a, b)


def minimum(a: Value, b: Value) -> Value:
    """Return the lesser, NaN if either is, and `b` if they are equal."""
    if a.dtype.is_floating_point:
        return where(a.ne(a), a, builder.minimum(a, b))
    return a & b if a.dtype is bool_ else builder.minimum(a, b)


def exceeds(new: Value, best: Value) -> Value:
    """Say whether `new` is strictly greater, where NaN is greater than any number."""
    return ~(new <= best) & best.eq(best) if new.dtype.is_floating_point else new > best


def undercuts(new: Value, best: Value) -> Value:
    """Say whether `new` is strictly less, where NaN is less than any number."""
    return ~(new >= best) & best.eq(best) if new.dtype.is_floating_point else new < best


def truncated_quotient(a: Value, b: Value) -> Value:
    """Divide integers toward zero. The minimum over -1 wraps, and a zero divisor acts as 1."""
    dtype = a.dtype
    is_minus_one = b.eq(-1) if dtype.is_signed else b.builder.const(False, bool_)
    divisor = where(b.eq(0) | is_minus_one, 1, b)
    if dtype.itemsize < 8:
        # Processors have no vector integer division. A float with spare digits truncates rightly.
        real = float32 if dtype.itemsize < 4 else float64
        whole = int64 if dtype is dtypes.uint32 else int32
        quotient = (a.convert(real) / divisor.convert(real)).convert(whole).convert(dtype)
    else:
        quotient = a // divisor
    return where(is_minus_one, -a, quotient) if dtype.is_signed else quotient


def _shift_amount(amount: Value) -> tuple[Value, Value]:
    """Return an amount below the width, and whether the real one was. A negative one is not."""
    bits = amount.dtype._bits
    unsigned = amount.convert(dtypes.integer(bits, signed=False))
    return builder.minimum(unsigned, bits - 1).convert(amount.dtype), unsigned < bits


def shift_left(a: Value, amount: Value) -> Value:
    limited, fits = _shift_amount(amount)
    return where(fits, a << limited, 0)


def shift_right(a: Value, amount: Value) -> Value:
    limited, fits = _shift_amount(amount)
    return a >> limited if a.dtype.is_signed else where(fits, a >> limited, 0)
