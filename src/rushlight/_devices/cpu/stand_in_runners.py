"""Runs a small routine with NumPy, until its op is used often enough to become one native call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._backends.cpu.machine import host
from ..._core.spec import Spec
from ..._lazy.base import Tensor
from .arrays import arrays_of, new_array

_CALLS_TO_LOAD_LLVM = 2000
_ELEMENTS_TO_COMPILE = 1 << 20


class StandInRunner:
    """`fill` gets each operand as an array or a number, and then the result's array.

    `twin` returns what gives the same bits in a `KernelSequence`: a `KernelRunner`, or a step's
    call. If the twin has one result more, that is a bool which says whether `fill` would raise.
    """

    def __init__(
        self, fill: Callable[..., Any], result: Spec, twin: Callable[[], Any] | None = None
    ) -> None:
        self._fill, self._result, self.twin, self._calls = fill, result, twin, 0

    def __call__(self, *operands: Any) -> Tensor:
        self._calls += 1
        if self._calls == _CALLS_TO_LOAD_LLVM and self.twin is not None:
            host()  # No sequence is made until something has loaded LLVM.
        result, out = new_array(self._result)
        self._fill(*arrays_of(operands), out)
        return result


class SlowStandInRunner(StandInRunner):
    """Where NumPy is much the slower, the kernel takes over as soon as it has repaid compiling."""

    def __init__(
        self, fill: Callable[..., Any], result: Spec, twin: Callable[[], Any], elements: int
    ) -> None:
        super().__init__(fill, result, twin)
        self._elements, self._done = elements, 0
        self._kernel: Any = None

    def __call__(self, *operands: Any) -> Tensor:
        self._done += self._elements
        if self._done < _ELEMENTS_TO_COMPILE:
            return super().__call__(*operands)
        self._kernel = self._kernel or self.twin()  # type: ignore[misc]
        return self._kernel(*operands)  # type: ignore[no-any-return]
