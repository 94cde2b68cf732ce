"""The forward-mode pass of one node, which is an op too.

It needs no rules. A backward pass is linear in the gradients that it is given, and its own backward
pass is its transpose, which takes the inputs' tangents to the outputs'.
"""

from __future__ import annotations

from typing import Any

from .._core.spec import Spec, spec_of
from .._dispatch import op
from .._dispatch.signs import applied
from .._history.programs import Program
from .._history.recorder import Recorder
from .._history.windows import Window
from .._lazy.base import Storage, TensorBase, holding, ready_value
from .._lazy.batched import NEVER_READY
from .._lazy.state import Context, current, on, untraceable
from .._prims import Tensor, assign, copy, dense_spec, view_with
from .._prims.calls import Call, Interceptor, StepCall, invoke
from .._prims.host import CHECK, GUARD
from .._prims.memory import make_ready
from .._prims.routines import RoutineCall
from .._prims.views import EmptyCall, ViewCall
from .._prims.writing import ASSIGN, SCATTER
from . import sums
from .pulling import ProgramPass

_RESULTLESS = (ASSIGN, SCATTER, CHECK, GUARD, make_ready.prim)  # type: ignore[attr-defined]


class _DryRun(Interceptor):
    """Skips whatever depends on some blank tensors. Only its specs matter, and it would be zero."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._blanks: set[Storage] = set()

    def blank(self, spec: Spec, device: Any) -> Tensor:
        value = ready_value(device, None, 0, spec.high * spec.itemsize)
        value.fence, tensor = NEVER_READY, holding(value, spec)
        self._blanks.add(tensor._storage)
        return tensor

    def _is_blank(self, operand: Any) -> bool:
        return isinstance(operand, TensorBase) and operand._storage in self._blanks

    def filled_in(self, operand: Any) -> Any:
        """Return real zeros in place of a blank tensor."""
        if not self._is_blank(operand):
            return operand
        spec = operand._spec
        with on(operand._storage.value.device):
            return view_with(copy(0, spec_of(spec.dtype, (spec.high - spec.low,))), spec, -spec.low)

    def handle(self, call: Any, operands: list[Any]) -> Any:
        blank = next(filter(self._is_blank, operands), None)
        if blank is None:
            return invoke(call, operands)
        if type(call) is ViewCall:
            return call.run(operands)
        if call.prim in _RESULTLESS:
            if call.prim is ASSIGN or call.prim is SCATTER:
                self._blanks.add(operands[0]._storage)
            return None
        if (specs := _specs_of(call)) is not None:
            device = blank._storage.value.device
            if isinstance(specs, Spec):
                return self.blank(specs, device)
            return tuple([self.blank(spec, device) for spec in specs])
        if call.is_composite(operands):
            self._context.interceptor = self
            return call.run(operands)
        return invoke(call, [self.filled_in(each) for each in operands])


def _specs_of(call: Call) -> Any:
    if isinstance(call, StepCall | EmptyCall):
        return call.spec
    return call.result if isinstance(call, RoutineCall) else None


@op(mixes_devices=True, name="jvp")
def push_program(
    first: Tensor, program: Program, has_all: bool, saved: list[Tensor], tangents: list[Any]
) -> list[Any]:
    """Return the tangents of an op's results and, if it `has_all`, of the other outputs.

    It runs on the device of `first`.
    """
    if not program.is_reused:
        untraceable()
    context, needs = current(), tuple([each is not None for each in tangents])
    shown = {each for each in (*program.results, program.written) if type(each) is int}
    wanted = [n for n in range(len(program.specs)) if has_all or n in shown]
    found: list[Any] = [None] * len(program.specs)
    if not wanted:
        return found
    with _DryRun(context) as dry_run:
        for number in wanted:
            found[number] = dry_run.blank(
                dense_spec(program.specs[number]), program.devices[number]
            )
        blanks, everything = [found[number] for number in wanted], (True,) * len(wanted)
        with Recorder(context, program.name, blanks, list(everything), False) as recorder:
            linear = recorder.program_for(ProgramPass(program, needs, saved).run(found, needs))
    factors = [dry_run.filled_in(each) for each in recorder.saved]
    pushed = ProgramPass(linear, everything, factors).run(tangents, everything)
    taken = {each._storage for each in (*saved, *tangents) if each is not None}
    for number, tangent in zip(wanted, pushed, strict=True):
        if number in shown:  # Users may write to these.
            tangent = _own(tangent, program.specs[number], program.devices[number], taken)
            taken.add(tangent._storage)
        found[number] = tangent
    return found


def _own(tangent: Tensor | None, spec: Spec, device: Any, taken: set[Storage]) -> Tensor:
    if tangent is not None and tangent._spec is spec and spec.is_dense:  # noqa: SIM102
        if tangent._storage not in taken:
            return tangent
    if device is current().device:
        return copy(0 if tangent is None else tangent, dense_spec(spec))
    with on(device):
        return copy(0 if tangent is None else tangent, dense_spec(spec))


def _in_holder(tangent: Tensor, window: Window) -> Tensor:
    """Do `held`, but take the mean where elements share a place in memory."""
    holder = sums.held(tangent, window)
    if window.base is None or not window.base.overlaps:
        return holder
    return holder / sums.held(sums.zeros(window.base.spec) + 1, window).clamp_min(1)


@op(mixes_devices=True)
def push_view(tangent: Tensor, window: Window, signs: int) -> Tensor:
    """Return the tangent of a view."""
    part = view_with(_in_holder(tangent, window), window.spec, window.offset)
    return applied(part, signs) if signs else part


@op
def push_write(old: Tensor | None, new: Tensor | None, window: Window, signs: int) -> Tensor:
    """Return the tangent of a tensor after a write through a view."""
    holder = copy(0 if old is None else _in_holder(old, window), window.holder)
    part = 0 if new is None else applied(new, signs) if signs else new
    assign(view_with(holder, window.spec, window.offset), part)
    base = window.base
    return holder if base is None else view_with(holder, base.spec, base.offset)
