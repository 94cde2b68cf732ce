"""Matrix products that read quantized operands in place, on any device.

Where a view starts, and how its storage's channels run, are known only once there is a tensor. So
a runner keeps a kernel for each such placement that it meets.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from .._core.dtypes import float32
from .._core.spec import Spec, spec_of
from .._kernel.quantized.dots import plan_dots
from .._kernel.quantized.schemes import BlockScheme
from .._kernel.routine import Routine
from .._lazy.base import Tensor
from .._lazy.packed import Packed
from .._prims import contiguous, products, view_with
from .._prims.products import Schemes
from .._prims.routines import Runner

# A device's way to run a routine, given its name, and the specs of its operands and its result.
Launcher = Callable[[str, Routine, tuple[Spec, ...], Spec], Runner]
Planner = Callable[..., Routine | None]  # It takes what `plan_dots` does by position.

_IN_FLOATS, _IN_INTEGERS = partial(plan_dots, is_int8=False), partial(plan_dots, is_int8=True)
_MOST_DOTTED_ROWS = 12  # With more rows of floats, it pays to decode the weights into panels.
_DEEPEST_DOT = 1 << 16  # A longer sum needs blocks for its accuracy.
_MOST_PLACEMENTS = 1 << 8


def plan_matmul(
    launcher: Launcher, matrices: tuple[Spec, Spec], schemes: Schemes, result: Spec, other: Runner
) -> Runner:
    """Return what takes dot products with quantized rows if that suits, or else calls `other`."""
    left, right = matrices
    (rows, depth), columns = left.shape[-2:], right.shape[-1]
    if depth > _DEEPEST_DOT or all(schemes):
        return other
    turned = right.strides[:-3:-1]
    if schemes[1] and _is_one_matrix(right) and result.numel <= _MOST_DOTTED_ROWS * columns:
        weights = spec_of(float32, (columns, depth), turned)
        return _Dots(launcher, left, weights, result, other, _IN_FLOATS)
    if schemes[0] and _is_one_matrix(left) and result.numel == rows:
        x, weights = (
            spec_of(float32, (1, depth), turned),
            spec_of(float32, (rows, depth), left.strides[-2:]),
        )
        dots = _Dots(launcher, x, weights, result, partial(_swapped, other), _IN_FLOATS)
        return partial(_swapped, dots)
    return other


def plan_int8_linear(
    launcher: Launcher, x: Spec, weights: Spec, result: Spec, planner: Planner = _IN_INTEGERS
) -> Runner:
    return _Dots(launcher, x, weights, result, products.int8_linear.composite, planner)


def _swapped(runner: Runner, first: Tensor, second: Tensor) -> Any:
    return runner(second, first)


def _is_one_matrix(spec: Spec) -> bool:
    return not any(s and n > 1 for n, s in zip(spec.shape[:-2], spec.strides, strict=False))


def _has_whole_rows(weights: Spec, offset: int, packed: Packed) -> bool:
    """Say whether each row of a quantized matrix is whole blocks, or lies within one channel."""
    (rows, depth), (stride, step) = weights.shape, weights.strides
    stride *= rows > 1
    if step != 1 and depth > 1:
        return False
    if isinstance(packed.scheme, BlockScheme):
        return not (offset | stride | depth) % packed.scheme.block
    run, channels = packed.integers
    return channels == 1 or (stride % run == 0 and offset % run + depth <= run)


def placed(routine: Routine, quantized: list[Any]) -> tuple[str, Routine]:
    """Return a routine's name, and the routine with its quantized operands' integers in front."""
    storages = [each._storage.value.packed for each in quantized]
    pairs = zip(quantized, storages, strict=True)
    integers = [n for tensor, packed in pairs for n in (tensor._offset, *packed.integers)]
    name = f"{' and '.join(packed.scheme.name for packed in storages)} matmul"
    return name, routine._replace(integers=(*integers, *routine.integers))


class _Dots:
    """Gives `x @ weights.T`, for these views of its operands, if the weights have whole rows."""

    def __init__(
        self,
        launcher: Launcher,
        x: Spec,
        weights: Spec,
        result: Spec,
        other: Runner,
        planner: Planner,
    ) -> None:
        self._launcher, self._other, self._planner = launcher, other, planner
        self._x, self._weights, self._result = x, weights, result
        self._is_direct = x.is_contiguous or (len(x.shape) == 2 and x.strides[1] == 1)
        self._runners: dict[tuple[Any, ...], Runner | None] = {}

    def __call__(self, x: Tensor, weights: Tensor) -> Any:
        packed: Any = weights._storage.value.packed
        placement = weights._offset, packed.scheme, packed.integers
        try:
            runner = self._runners[placement]
        except KeyError:
            if len(self._runners) >= _MOST_PLACEMENTS:
                self._runners.clear()
            runner = self._runners[placement] = self._plan(weights, packed)
        if runner is None:
            return self._other(x, weights)
        return runner(x if self._is_direct else contiguous(view_with(x, self._x)), *packed.parts)

    def _plan(self, weights: Tensor, packed: Packed) -> Runner | None:
        x, (outputs, depth), (stride, _) = self._x, self._weights.shape, self._weights.strides
        if not _has_whole_rows(self._weights, weights._offset, packed):
            return None
        x_stride = x.strides[0] if self._is_direct and not x.is_contiguous else depth
        sizes = x.numel // depth, x_stride, outputs, stride, depth
        if (routine := self._planner(packed.scheme, *sizes)) is None:
            return None
        codes = spec_of(packed.parts[0]._spec.dtype, (outputs, depth))  # Roughly what it reads.
        specs = x, codes, *[spec_of(float32, ())] * (len(packed.parts) - 1)
        return self._launcher(*placed(routine, [weights]), specs, self._result)
