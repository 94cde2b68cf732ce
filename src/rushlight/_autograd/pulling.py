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
from .._lazy import state
from .._lazy.base import TensorBase
from .._prims import Tensor, assign, cast, clone, copy, gather, scatter, view_with
from .._prims.derivatives import RESULT, Rule
from .._prims.elementwise import MAP
from .._prims.structural import Gathered
from . import sums
from .sums import Part

constant_classes.update((Program, Window, Spec))


class ProgramPass:
    """Goes back through a program, adding up each buffer's gradient.

    If the gradient that it is given `is_spare`, it may overwrite that.
    """

    def __init__(
        self, program: Program, needs: tuple[bool, ...], saved: list[Tensor], is_spare: bool = False
    ) -> None:
        self._program, self._saved, self._is_spare = program, saved, is_spare
        count = len(program.buffers)
        self._dense: list[Any] = [None] * count
        self._parts: dict[int, list[Part]] = {}
        self._overwritten: list[int] = []
        self._wanted = [False] * count
        self._find_wanted(needs)

    def _find_wanted(self, needs: tuple[bool, ...]) -> None:
        program = self._program
        for number, buffer in enumerate(program.inputs):
            if buffer is not None and needs[number]:
                self._wanted[buffer] = True
        for step in program.steps:
            if not step.operands or True in [self._is_wanted(use) for use in step.operands]:
                for buffer in step.results:
                    if buffer is not None:
                        self._wanted[buffer] = True

    def _is_wanted(self, use: Use | None) -> bool:
        return use is not None and use.buffer >= 0 and self._wanted[use.buffer]

    def run(self, grads: list[Any], needs: tuple[bool, ...]) -> list[Any]:
        program = self._program
        for number, use in enumerate(program.outputs):
            self._add(use, grads[number])
        for step in reversed(program.steps):
            if type(step) is Write:
                self._undo_write(step)
            else:
                self._undo_step(step)
        return [
            self._of_input(buffer) if needs[number] and buffer is not None else None
            for number, buffer in enumerate(program.inputs)
        ]

    def _of_input(self, buffer: int) -> Tensor | None:
        grad, (spec, device) = self._take(buffer), self._program.buffers[buffer]
        if grad is None and (buffer in self._overwritten or not spec.numel):
            with state.on(device):
                return sums.zeros(spec)
        return grad

    def _add(self, use: Any, grad: Any) -> None:
        if grad is None or not self._is_wanted(use):
            return
        buffer = use.buffer
        if type(grad) is Gathered:
            window = in_memory(use.base, grad.layout, use.shift)
            self._parts.setdefault(buffer, []).append((window, grad.grad, grad.offsets))
            return
        tensor, device = grad, self._program.buffers[buffer][1]
        if tensor._spec is not use.spec or tensor._storage.value.device is not device:
            tensor = sums.fitted(tensor, use.spec, device)
        if (own := use.window()) is not None:
            self._parts.setdefault(buffer, []).append((own, tensor, None))
        else:
            known = self._dense[buffer]
            self._dense[buffer] = tensor if known is None else known + tensor

    def _take(self, buffer: int) -> Tensor | None:
        dense, self._dense[buffer] = self._dense[buffer], None
        if buffer not in self._parts:
            return dense  # type: ignore[no-any-return]
        device = self._program.buffers[buffer][1]
        if device is state.current().device:
            return sums.total(dense, self._parts.pop(buffer))
        with state.on(device):
            return sums.total(dense, self._parts.pop(buffer))

    def _undo_step(self, step: Step) -> None:
        grads = [None if buffer is None else self._take(buffer) for buffer in step.results]
        if True not in [grad is not None for grad in grads]:
            return
        grad = tuple(grads) if step.has_several else grads[0]
        needs = [self._is_wanted(use) for use in step.operands]
        unmet = needs[:] or [True]
        for rule, values in step.rules:
            places = rule.places or range(len(needs))
            own = tuple([needs[place] for place in places])
            if True in own:
                found = self._apply(step, rule, values, grad, own)
                for number, place in enumerate(places):
                    unmet[place] = False
                    each = found[number] if isinstance(found, tuple) else found
                    self._add(step.operands[place], each)
        if True in unmet:
            raise NotImplementedError(
                f"the derivative for '{self._program.name}' is not implemented"
            )

    def _apply(self, step: Step, rule: Rule, values: dict[str, Any], grad: Any, needs: Any) -> Any:
        options = step.call.options
        given = {name: self._unsaved(value) for name, value in values.items()}
        if step.call.prim is MAP:
            grad = _for_elementwise(given, grad, rule, options["primitive"].conditions)
        given["grad"], given["needs"] = grad, needs
        return rule.function(*[given[n] if n in given else options[n] for n in rule.parameters])

    def _unsaved(self, value: Any) -> Any:
        if type(value) is tuple:
            return tuple([self._unsaved(each) for each in value])
        return self._saved[value.number] if type(value) is Saved else value

    def _undo_write(self, step: Write) -> None:
        grad, (target, source) = self._take(step.results[0]), step.operands
        if grad is None:
            return
        if step.saved:
            offsets = self._unsaved(step.saved[0])
            window = in_memory(target.base, target.spec, target.shift)
        else:
            offsets, window = None, target.window()
        is_old_wanted = self._is_wanted(target)
        has_rest = is_old_wanted and not step.is_added
        old, new = _split(grad, window, offsets, has_rest, self._is_spare)
        self._add(source, new)
        if is_old_wanted:
            if old is None and not step.is_added and target.buffer not in self._program.inputs:
                old = sums.zeros(target.base)  # What it was made from gets zeros rather than None.
            self._overwritten.append(target.buffer)
            whole = Use(target.buffer, target.base, target.base, 0)
            self._add(whole, grad if step.is_added else old)


def _for_elementwise(values: dict[str, Any], grad: Tensor, rule: Rule, conditions: int) -> Tensor:
    """Round half types once. For an analytic function, conjugates give the conjugate derivative."""
    own = grad._spec.dtype
    dtype = widened(own)
    for name, value in values.items():
        if isinstance(value, TensorBase) and not RESULT < rule.reads[name] < conditions:
            if own.is_complex:
                values[name] = cast(value, dtype).conj_physical()  # type: ignore[arg-type]
            elif value._spec.dtype is not dtype and not value._spec.dtype.is_complex:
                values[name] = cast(value, dtype)  # type: ignore[arg-type]
        elif isinstance(value, complex):
            values[name] = value.conjugate()
    return cast(grad, dtype) if values and dtype is not own else grad


def _split(
    grad: Tensor, window: Window | None, offsets: Tensor | None, has_rest: bool, is_spare: bool
) -> tuple[Tensor | None, Tensor]:
    """Return a gradient with zeros in some places, if it `has_rest`, and what was in those."""
    if window is None:
        return None, grad
    holder = sums.held(grad, window)
    part = view_with(holder, window.spec, window.offset)
    part = part if offsets is None else gather(part, window.spec, offsets)
    if not has_rest or (window.covers and offsets is None):
        return None, part
    if is_spare and holder is grad:
        rest, part = grad, clone(part) if offsets is None else part
    else:
        rest = copy(holder, holder._spec)
    hole = view_with(rest, window.spec, window.offset)
    if offsets is None:
        assign(hole, 0)
    else:
        scatter(hole, window.spec, offsets, sums.zeros(window.spec))
    return sums.unheld(rest, window), part


@op(mixes_devices=True, name="backward")
def pull_program(
    first: Tensor,
    program: Program,
    needs: tuple[bool, ...],
    saved: list[Tensor],
    grads: list[Any],
    is_spare: bool,
) -> list[Any]:
    """Return the gradients of an op's tensors. It runs on the device of `first`."""
    if not program.is_reused:
        state.untraceable()
    return ProgramPass(program, needs, saved, is_spare).run(grads, needs)


@op
def join_views(
    dense: Tensor | None, windows: list[Window], grads: list[Tensor], is_spare: bool
) -> Tensor:
    """Return the gradient of a tensor, from those of views of it and perhaps of itself."""
    parts: list[Part] = [(window, grads[n], None) for n, window in enumerate(windows)]
    return sums.total(dense, parts, is_spare)


@op
def split_write(
    grad: Tensor, window: Window | None, has_rest: bool, is_spare: bool
) -> tuple[Any, Tensor]:
    """Return the gradients of a tensor before a write through a view, and of what was written."""
    return _split(grad, window, None, has_rest, is_spare)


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
