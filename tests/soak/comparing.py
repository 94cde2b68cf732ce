"""Says whether two arrays agree, as closely as a line's comment asks.

exact      the same bits, but for which NaN it is
equal      exact, but for the sign of a zero
close      within a few units in the last place
near       close, in units of the largest operand, since terms may cancel
summed     near, and growing with the number of terms
quantized  within a step of the coarsest scheme, as far as no scheme saturates
unchecked  PyTorch has no such result: random numbers, and new quantized tensors
"""

import functools
import math

import ml_dtypes
import numpy as np

_UNITS = 6  # Ours and PyTorch's errors together, in units of the working type's epsilon.
_UNSATURATED = 4
_MODERATE = 1e4  # Past this, whether a step on the way overflows depends on the formula.


def _wide(array):
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def largest_finite(array):
    sizes = np.abs(_wide(array))
    return sizes.max(initial=0, where=np.isfinite(sizes))


def is_moderate(array, *, finite):
    return largest_finite(array) <= _MODERATE and (not finite or np.isfinite(_wide(array)).all())


def slack_for(closeness, operands):
    """Return the size of the terms that may have cancelled."""
    if closeness == "close" and not any(each.dtype.kind == "c" for each in operands):
        return 0
    largest = max([1, *map(largest_finite, operands)])
    terms = max(each.size for each in operands) if closeness == "summed" else 1
    return 4 * largest * math.sqrt(terms)


@functools.cache
def _precision(dtype):
    """Return the relative error, the epsilon of the type that is worked in, and the least error."""
    limits = ml_dtypes.finfo(dtype)
    working = min(float(limits.eps), 2.0**-23)
    least = float(limits.smallest_subnormal if dtype == np.float16 else limits.smallest_normal)
    return max(float(limits.eps), _UNITS * working), working, least


def disagreement(actual, expected, closeness="exact", slack=0):
    """Return a description of how the arrays differ, or None."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{actual.shape} should be {expected.dtype}{expected.shape}"
    if closeness == "unchecked" or actual.tobytes() == expected.tobytes():
        return None
    if actual.dtype.kind in "biu":
        agrees = actual == expected
    else:
        agrees = _floats_agree(_wide(actual), _wide(expected), actual.dtype, closeness, slack)
    if agrees.all():
        return None
    place = tuple(np.argwhere(~agrees)[0].tolist())
    return (
        f"{np.count_nonzero(~agrees)} of {actual.size} {actual.dtype} elements differ; "
        f"{actual[place]!r} at {place} should be {expected[place]!r}"
    )


def _floats_agree(actual, expected, dtype, closeness, slack):
    if closeness == "exact" and dtype.kind == "c":
        parts = [(actual.real, expected.real), (actual.imag, expected.imag)]
        return np.logical_and(
            *[_floats_agree(*part, np.dtype(float), "exact", 0) for part in parts]
        )
    agrees = actual == expected
    if closeness == "exact":
        agrees &= np.signbit(actual) == np.signbit(expected)
    elif closeness == "quantized":
        step = max(slack, largest_finite(expected)) / 7
        errors = actual.clip(-_UNSATURATED, _UNSATURATED) - expected.clip(
            -_UNSATURATED, _UNSATURATED
        )
        agrees |= np.abs(errors) <= step
    elif closeness != "equal":
        relative, working, least = _precision(dtype)
        allowed = relative * np.abs(expected) + working * slack + least
        agrees |= np.isfinite(expected) & (np.abs(actual - expected) <= allowed)
    return agrees | (np.isnan(actual) & np.isnan(expected))
