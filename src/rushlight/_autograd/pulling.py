"""The backward pass of one node.

Each is an op in its own right, so it is traced, fused, batched and differentiated like any other.
"""

from __future__ import annotations

from typing import Any

from .._core.dtypes import widened
from .._core.spec import Spec, spec_of
from .._dispatch import op
from .._dispatch.signatures import constant_classes
from .._dispatch.signs import applied
from .._history.programs import Program, Saved, Step, Use, Write
from .._history.windows import Window, in_memory
from .._lazy.state import current, on, untraceable
from .._prims import Tensor, assign, cast, copy, gather, scatter, view_with
from .._prims.derivatives import RESULT, Rule
from .._prims.elementwise import MAP
from .._prims.structural import Gathered
from . import sums
from .sums import Part

constant_classes.update((Program, Window, Spec))


class ProgramPass:
    """Goes back through a program, adding up each buffer's gradient."""

    def __init__(self, program: Program, needs: tuple[bool, ...], saved: list[Tensor]) -> None:
        self._program, self._saved = program, saved
        self._dense: dict[int, Tensor] = {}
        self._parts: dict[int, list[Part]] = {}
        self._overwritten: set[int] = set()
        self._wanted: set[Any] = {
            each for each, need in zip(program.inputs, needs, strict=True) if need
        }
        self._wanted.discard(None)
        for step in program.steps:
            if isinstance(step, Write):
                if self._is_wanted(step.target) or self._is_wanted(step.source):
                    self._wanted.add(step.result)
            elif not step.operands or any(map(self._is_wanted, step.operands)):
                self._wanted.update(step.results)

    def _is_wanted(self, use: Use | None) -> bool:
        return use is not None and use.buffer in self._wanted

    def run(self, grads: list[Any], needs: tuple[bool, ...]) -> list[Any]:
        program = self._program
        for use, grad in zip(program.outputs, grads, strict=True):
            self._add(use, grad)
        for step in reversed(program.steps):
            if isinstance(step, Write):
                self._undo_write(step)
            else:
                self._undo_step(step)
        pairs = zip(program.inputs, needs, strict=True)
        return [self._of_input(each) if need and each is not None else None for each, need in pairs]

    def _of_input(self, buffer: int) -> Tensor | None:
        grad, (spec, device) = self._take(buffer), self._program.buffers[buffer]
        if grad is None and (buffer in self._overwritten or not spec.numel):
            with on(device):
                return sums.zeros(spec)
        return grad

    def _add(self, use: Use | None, grad: Any) -> None:
        if grad is None or use is None or use.buffer not in self._wanted:
            return
        buffer = use.buffer
        if isinstance(grad, Gathered):
            window = in_memory(use.base, grad.layout, use.shift)
            self._parts.setdefault(buffer, []).append((window, grad.grad, grad.offsets))
            return
        grad = sums.fitted(grad, use.spec, self._program.buffers[buffer][1])
        if (own := use.window()) is not None:
            self._parts.setdefault(buffer, []).append((own, grad, None))
        else:
            self._dense[buffer] = self._dense[buffer] + grad if buffer in self._dense else grad

    def _take(self, buffer: int | None) -> Tensor | None:
        dense = self._dense.pop(buffer, None)  # type: ignore[arg-type]
        if buffer not in self._parts:
            return dense
        device = self._program.buffers[buffer][1]
        if device is current().device:
            return sums.total(dense, self._parts.pop(buffer))
        with on(device):
            return sums.total(dense, self._parts.pop(buffer))

    def _undo_step(self, step: Step) -> None:
        grads = [self._take(buffer) for buffer in step.results]
        if all([grad is None for grad in grads]):
            return
        needs = [self._is_wanted(use) for use in step.operands]
        unmet = {place for place, need in enumerate(needs) if need} if needs else {0}
        for rule, values in step.rules:
            places = rule.places or range(len(needs))
            if any([needs[place] for place in places]):
                own = tuple([needs[place] for place in places])
                found = self._apply(
                    step, rule, values, tuple(grads) if step.has_several else grads[0], own
                )
                found = found if isinstance(found, tuple) else [found] * len(places)
                for place, grad in zip(places, found, strict=True):
                    self._add(step.operands[place], grad)
                unmet.difference_update(places)
        if unmet:
            raise NotImplementedError(
                f"the derivative for '{self._program.name}' is not implemented"
            )

    def _apply(self, step: Step, rule: Rule, values: dict[str, Any], grad: Any, needs: Any) -> Any:
        given = {name: self._unsaved(value) for name, value in values.items()}
        if step.call.prim is MAP:
            given, grad = _for_elementwise(
                given, grad, rule, step.call.options["primitive"].conditions
            )
        known = {**(step.call.options or {}), **given, "grad": grad, "needs": needs}
        return rule.function(*[known[name] for name in rule.parameters])

    def _unsaved(self, value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(self._unsaved, value))
        return self._saved[value] if type(value) is Saved else value

    def _undo_write(self, step: Write) -> None:
        grad, target = self._take(step.result), step.target
        if grad is None:
            return
        offsets = self._unsaved(step.offsets)
        window = target.window() if offsets is None else in_memory(*target[1:])
        is_old_wanted = self._is_wanted(target)
        old, new = _split(grad, window, offsets, is_old_wanted and not step.is_added)
        self._add(step.source, new)
        if is_old_wanted:
            if old is None and not step.is_added and target.buffer not in self._program.inputs:
                old = sums.zeros(target.base)  # What it was made from gets zeros rather than None.
            self._overwritten.add(target.buffer)
            self._add(target._replace(spec=target.base, shift=0), grad if step.is_added else old)


def _for_elementwise(
    values: dict[str, Any], grad: Tensor, rule: Rule, conditions: int
) -> tuple[Any, Tensor]:
    """Round half types once. For an analytic function, conjugates give the conjugate derivative."""
    own = grad._spec.dtype
    dtype = widened(own)
    for name, value in values.items():
        if isinstance(value, Tensor) and not RESULT < rule.reads[name] < conditions:
            value = (
                value if value._spec.dtype.is_complex and not own.is_complex else cast(value, dtype)
            )
            values[name] = value.conj_physical() if own.is_complex else value
        elif isinstance(value, complex):
            values[name] = value.conjugate()
    return values, cast(grad, dtype) if values else grad


def _split(
    grad: Tensor, window: Window | None, offsets: Tensor | None, has_rest: bool
) -> tuple[Tensor | None, Tensor]:
    """Return a gradient with zeros in some places, if it `has_rest`, and what was in those."""
    if window is None:
        return None, grad
    holder = sums.held(grad, window)
    part = view_with(holder, window.spec, window.offset)
    part = part if offsets is None else gather(part, window.spec, offsets)
    if not has_rest or (window.covers and offsets is None):
        return None, part
    rest = copy(holder, holder._spec)
    hole = view_with(rest, window.spec, window.offset)
    if offsets is None:
        assign(hole, 0)
    else:
        scatter(hole, window.spec, offsets, sums.zeros(window.spec))
    return sums.unheld(rest, window), part


@op(mixes_devices=True)
def pull_program(
    first: Tensor, program: Program, needs: tuple[bool, ...], saved: list[Tensor], grads: list[Any]
) -> list[Any]:
    """Return the gradients of an op's tensors. It runs on the device of `first`."""
    if not program.is_reused:
        untraceable()
    return ProgramPass(program, needs, saved).run(grads, needs)


@op
def join_views(dense: Tensor | None, windows: list[Window], grads: list[Tensor]) -> Tensor:
    """Return the gradient of a tensor, from those of views of it and perhaps of itself."""
    return sums.total(dense, [(w, grad, None) for w, grad in zip(windows, grads, strict=True)])


@op
def split_write(grad: Tensor, window: Window | None, has_rest: bool) -> tuple[Any, Tensor]:
    """Return the gradients of a tensor before a write through a view, and of what was written."""
    return _split(grad, window, None, has_rest)


@op(mixes_devices=True)
def fit(grad: Tensor, spec: Spec, device: Any) -> Tensor:
    return sums.fitted(grad, spec, device)


@op
def change_signs(grad: Tensor, signs: int) -> Tensor:
    return applied(grad, signs)


@op
def own_copy(grad: Tensor, spec: Spec) -> Tensor:
    return copy(grad, spec)


@op(is_differentiable=False)
def ones_for(output: Tensor) -> Tensor:
    return copy(1, spec_of(output._spec.dtype, output._spec.shape))
