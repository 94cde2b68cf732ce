"""Factories of tensors that are computed from each element's position."""

from __future__ import annotations

import math
import operator
from typing import Any, Unpack, overload

from ..._core import dtypes, promotion
from ..._core.dtypes import DType, Scalar, complex128, float32, float64, int32, int64
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel.primitives import WHERE
from ..._prims import Tensor, apply, cast, copy, is_batched, join_parts, positions, view
from ..precision import LARGEST, rounded
from ..scalars import as_content, as_number, check_fits
from .options import Options, as_dtype, check_options

Bound = float | Tensor


def _counting(count: int, dtype: DType) -> Tensor:
    """Return 0 to `count - 1`, by way of int32 if that is enough, since it converts faster."""
    is_narrow = count < 1 << 31 and dtype is not int64
    return cast(positions(count, int32 if is_narrow else int64), dtype)


def _in_64_bits(start: int, step: int, count: int, dtype: DType) -> tuple[int, int]:
    """Check that 64 bits hold every number, and return a start and a step that give them."""
    for number in (start, start + step * max(count - 1, 0)):
        check_fits(number, dtype if dtype is dtypes.uint64 else int64)
    return dtypes.wrap(start, int64), dtypes.wrap(step, int64)


def _progression(start: Any, step: Any, count: int, dtype: DType) -> Tensor:
    """Return `start + step * position`, worked out in a wider type."""
    if dtype is dtypes.bool_ or dtype.is_complex:
        raise NotImplementedError(f"{dtype} is not supported; use an integer or float type")
    if dtype._is_integer:
        start, step, working = int(start), int(step), int64
        if abs(start) + abs(step) * (count + 1) > int64._highest:
            start, step = _in_64_bits(start, step, count, dtype)
    else:
        working = float32 if dtype._is_half else float64
    if (start, step) == (0, 1):
        return _counting(count, dtype)
    result = _counting(count, working)
    if step != 1:
        result = result * step
    return cast(result + start, dtype)


def _check_progression(start: Any, end: Any, step: Any) -> None:
    if complex in (type(start), type(end), type(step)):
        raise RuntimeError(f"start {start}, end {end} and step {step} must all be real")
    if not abs(step) > 0:
        raise RuntimeError(f"step must be above or below zero, not {step}")
    if not (math.isfinite(start) and math.isfinite(end)):
        raise RuntimeError(f"the range from {start} to {end} is not finite")
    if end < start if step > 0 else end > start:
        raise RuntimeError(f"a step of {step} cannot lead from {start} to {end}")
    if not (end - start) / step < 2.0**63:
        raise RuntimeError(f"there are too many steps of {step} from {start} to {end}")


@overload
def arange(
    end: Bound,
    *,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor: ...
@overload
def arange(
    start: Bound,
    end: Bound,
    step: Bound = 1,
    *,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor: ...
@op  # type: ignore[misc]
def arange(
    start: Any = None,
    end: Any = None,
    step: Any = 1,
    *,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return the numbers from `start`, or 0, up to but not including `end`.

    >>> rushlight.arange(4)
    tensor([0, 1, 2, 3])
    >>> rushlight.arange(1, 2, 0.25)
    tensor([1.0000, 1.2500, 1.5000, 1.7500])
    """
    check_options(options)
    if end is None:
        start, end = None, start
    start, end, step = map(as_number, (0 if start is None else start, end, step))
    _check_progression(start, end, step)
    is_whole = float not in (type(start), type(end), type(step))
    dtype = as_dtype(dtype, int64 if is_whole else None)
    if dtype is int64 or is_whole:
        if abs(step) < 1:
            raise ValueError(f"step {step} becomes zero in {dtype}")
        count = -((int(start) - int(end)) // int(step))
    else:
        count = math.ceil((end - start) / step)
    return _progression(start, step, count, dtype)


@op
def range(
    start: Bound,
    end: Bound,
    step: Bound = 1,
    *,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return the numbers from `start` to `end`, which is included, as floats by default.

    >>> rushlight.range(1, 4)
    tensor([1., 2., 3., 4.])
    """
    check_options(options)
    numbers: list[Any] = [as_number(start), as_number(end), as_number(step)]
    dtype = as_dtype(dtype)
    _check_progression(*numbers)
    first, last, stride = map(int, numbers) if dtype._is_integer else numbers
    _check_progression(first, last, stride)
    steps = (last - first) // stride if dtype._is_integer else int((last - first) / stride)
    return _progression(first, stride, steps + 1, dtype)


def _end(bound: Any) -> Any:
    """Return a number or, if there is one for each sample of `vmap`, a tensor of doubles."""
    if isinstance(bound, Tensor) and is_batched(bound):
        return cast(bound, complex128 if bound._spec.dtype.is_complex else float64)
    return as_content(bound)


def _is_complex(end: Any) -> bool:
    return end._spec.dtype.is_complex if isinstance(end, Tensor) else type(end) is complex


def _ends(start: Any, end: Any, steps: int, dtype: DType | None) -> tuple[Any, Any, DType]:
    """Check the arguments of `linspace` or `logspace`, and return the ends and the type."""
    for name, bound in (("start", start), ("end", end)):
        if isinstance(bound, Tensor) and bound._spec.shape:
            raise RuntimeError(f"{name} must be a number or 0-d, not {len(bound._spec.shape)}-d")
    start, end = _end(start), _end(end)
    if operator.index(steps) < 0:
        raise RuntimeError(f"the number of steps must not be negative, but it is {steps}")
    is_complex = _is_complex(start) or _is_complex(end)
    dtype = as_dtype(dtype, promotion.scalar_dtype(complex if is_complex else float))
    if is_complex and not dtype.is_complex:
        raise RuntimeError(f"complex ends ({start} and {end}) need a complex type, not {dtype}")
    if dtype is dtypes.bool_ and steps > 1:
        raise NotImplementedError(f"{dtype} is not supported; use a type of numbers")
    return start, end, dtype


def _rounded(number: Any, dtype: DType) -> Any:
    """Return the number that a real type holds in place of this one."""
    if isinstance(number, Tensor):
        return cast(cast(number, dtype), float64)
    return dtypes.wrap(int(number), dtype) if dtype._is_integer else rounded(number, dtype)


def _evenly_spaced(start: Any, end: Any, steps: int, precision: DType) -> Tensor:
    """Count each half of the numbers from its own end, so that both ends are exact.

    The step is rounded to `precision`. Like PyTorch, a half type also rounds each product.
    """
    if steps < 2:
        return copy(start, spec_of(float64, (steps,)))
    step = _rounded(_rounded(end - start, precision) / _rounded(steps - 1, precision), precision)
    working = precision if precision._is_half else float64
    position = _counting(steps, float64)
    rising = cast(position, working) * step + start
    falling = cast(position - (steps - 1), working) * step + end
    return apply(WHERE, position < steps // 2, rising, falling)


def _spaced_complex(start: Any, end: Any, steps: int, dtype: DType) -> Tensor:
    start, end = (cast(x, complex128) if isinstance(x, Tensor) else x for x in (start, end))
    real = _evenly_spaced(start.real, end.real, steps, float64)
    imaginary = _evenly_spaced(start.imag, end.imag, steps, float64)
    return join_parts(real, imaginary, spec_of(dtype, (steps,)))


@op(is_differentiable=False)
def linspace(
    start: Scalar | Tensor,
    end: Scalar | Tensor,
    steps: int,
    *,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return `steps` evenly spaced numbers from `start` to `end`, both included.

    >>> rushlight.linspace(0, 1, 5)
    tensor([0.0000, 0.2500, 0.5000, 0.7500, 1.0000])
    """
    check_options(options)
    first, last, dtype = _ends(start, end, steps, dtype)
    steps = operator.index(steps)
    if dtype.is_complex:
        return _spaced_complex(first, last, steps, dtype)
    if steps > 1:
        for number in (each for each in (first, last) if not isinstance(each, Tensor)):
            check_fits(number, dtype)
        first, last = _rounded(first, dtype), _rounded(last, dtype)
    precision = dtype if steps <= LARGEST.get(dtype, 0) else float64
    return cast(_evenly_spaced(first, last, steps, precision), dtype)


@op(is_differentiable=False)
def logspace(
    start: Scalar | Tensor,
    end: Scalar | Tensor,
    steps: int,
    base: float = 10.0,
    *,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return `base` to the power of `steps` evenly spaced numbers from `start` to `end`.

    >>> rushlight.logspace(0, 3, 4)
    tensor([   1.,   10.,  100., 1000.])
    """
    check_options(options)
    first, last, dtype = _ends(start, end, steps, dtype)
    steps = operator.index(steps)
    if dtype.is_complex:
        return cast(float(base) ** _spaced_complex(first, last, steps, complex128), dtype)
    if steps > 1:
        first, last = (_rounded(x, int64 if dtype._is_integer else dtype) for x in (first, last))
    return cast(float(base) ** _evenly_spaced(first, last, steps, float64), dtype)


@op
def eye(
    n: int,
    m: int | None = None,
    *,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return a matrix of `n` rows and `m` columns, with ones on its diagonal and zeros elsewhere.

    >>> rushlight.eye(2, 3)
    tensor([[1., 0., 0.],
            [0., 1., 0.]])
    """
    check_options(options)
    rows, columns = operator.index(n), operator.index(n if m is None else m)
    spec = spec_of(as_dtype(dtype), (rows, columns))
    index = int32 if max(rows, columns) < 1 << 31 else int64
    return copy(view(positions(rows, index), (rows, 1), None) == positions(columns, index), spec)
