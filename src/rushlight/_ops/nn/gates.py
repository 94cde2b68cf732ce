"""The steps of recurrent cells. A step is small, so its elementwise parts are primitives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..._core.dtypes import float32, float64
from ..._dispatch import op
from ..._kernel import cells
from ..._kernel.cells import CELLS
from ..._prims import Tensor, apply, cast, clone, composite, is_followed, nn
from ..elementwise import sigmoid, tanh, where
from ..precision import widen
from ..shaping import cat
from .common import float_primitive
from .layers import linear

State = Sequence[Tensor]  # The hidden vectors and then, in an LSTM, the cells.

_ON_TENSORS = cells.Functions(sigmoid, tanh, where)
_LSTM_CELLS = float_primitive(cost=70)(cells.lstm_cells)
_LSTM_HIDDEN = float_primitive(cost=46)(cells.lstm_hidden)
_GRU_HIDDEN = float_primitive(cost=70)(cells.gru_hidden)


def _lstm_step(given: Tensor, recalled: Tensor, hidden: Tensor, cells: Tensor) -> list[Tensor]:
    admit, keep, candidate, show = (given + recalled).chunk(4, 1)
    cells = apply(_LSTM_CELLS, admit, keep, candidate, cells)
    return [apply(_LSTM_HIDDEN, show, cells), cells]


def _gru_step(given: Tensor, recalled: Tensor, hidden: Tensor) -> list[Tensor]:
    reset, update, _ = (given + recalled).chunk(3, 1)
    last = [each.narrow(1, 2 * hidden.size(1), hidden.size(1)) for each in (given, recalled)]
    return [apply(_GRU_HIDDEN, reset, update, *last, hidden)]


# Each takes the projected input, the projected hidden vectors, and the state's members.
_STEPS: dict[str, Callable[..., State]] = {
    "RNN_TANH": lambda given, recalled, _: [(given + recalled).tanh()],
    "RNN_RELU": lambda given, recalled, _: [(given + recalled).relu()],
    "GRU": _gru_step,
    "LSTM": _lstm_step,
}


def _run(
    mode: str, projected: Tensor, state: State, weights: list[Any], steps: int, direction: int
) -> tuple[list[Tensor], list[State]]:
    """Return the projected hidden vectors before each step, and the state after it."""
    (weight_hh, bias_hh, weight_hr), dtype = weights, projected._spec.dtype
    is_mixed = dtype._is_half  # Under `autocast`, the state may be wider.
    recalled: list[Tensor] = []
    states: list[State] = []
    for given in projected.unflatten(0, (steps, len(state[0]))).unbind()[::direction]:
        recalled.append(linear(cast(state[0], dtype) if is_mixed else state[0], weight_hh, bias_hh))
        hidden, *cells = _STEPS[mode](given, recalled[-1], *state)
        state = [hidden if weight_hr is None else linear(cast(hidden, dtype), weight_hr), *cells]
        states.append(state)
    return recalled, states


def _joined(by_step: Sequence[Tensor], direction: int) -> Tensor:
    return cat(by_step[::direction]) if by_step[1:] else by_step[0]


def _recur(
    weight: Tensor,
    bias: Tensor | None,
    projected: Tensor,
    *state: Tensor,
    mode: str,
    steps: int,
    direction: int,
    weight_hr: Tensor | None = None,
) -> tuple[Tensor, ...]:
    recalled, states = _run(mode, projected, state, [weight, bias, weight_hr], steps, direction)
    return tuple([_joined(each, direction) for each in (recalled, *zip(*states, strict=True))])


def _plus(a: Any, b: Any) -> Any:
    return a if b is None else b if a is None else a + b


def _unwind(
    weight: Tensor,
    projected: Tensor,
    recalled: Tensor,
    *members: Tensor,
    mode: str,
    steps: int,
    direction: int,
    weight_hr: Tensor | None = None,
    to_recalled: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """Work out all the slopes together, so that each step is left with little to do.

    With `weight_hr`, the gradient of what that gave comes last.
    """
    cell, dtype, batch = CELLS[mode], weight._spec.dtype, len(projected) // steps
    before, after, grads = (members[n * cell.members :][: cell.members] for n in range(3))
    given, other = (widen(each).chunk(cell.gates, 1) for each in (projected, recalled))
    slopes = [each.conj() for each in cell.slopes(_ON_TENSORS, given, other, before, after)]
    later: Sequence[Any] = [None] * cell.members
    found: list[tuple[Tensor, Tensor, Tensor]] = []
    for number in range(steps)[::-direction]:
        rows = slice(number * batch, (number + 1) * batch)
        of_output, *of_cells = map(_plus, later, [each[rows] for each in grads])
        inner = of_output if weight_hr is None else widen(cast(of_output, dtype) @ weight_hr)
        *both, later = cell.pull(_ON_TENSORS, [each[rows] for each in slopes], [inner, *of_cells])
        of_given = _side_by_side(both[0])
        of_recalled = of_given if cell.is_additive else _side_by_side(both[1])
        of_recalled = of_recalled if to_recalled is None else of_recalled + to_recalled[rows]
        of_recalled = cast(of_recalled, dtype)
        later = [_plus(later[0], widen(of_recalled @ weight.conj())), *later[1:]]
        found.append((of_given, of_recalled, of_output))
    givens, recalls, outputs = zip(*found, strict=True)
    wanted = [givens] if cell.is_additive and to_recalled is None else [givens, recalls]
    wanted += [] if weight_hr is None else [outputs]
    return *later, *[_joined(each, -direction) for each in wanted]


def _side_by_side(gates: Sequence[Tensor]) -> Tensor:
    return cat(gates, 1) if gates[1:] else gates[0]


nn.recurrence.composite = _recur
nn.unwound.composite = _unwind


def _is_plain(weight_hr: Tensor | None, *tensors: Tensor) -> bool:
    """Say whether the prims can take these."""
    types = {each._spec.dtype for each in tensors}
    return weight_hr is None and types in ({float32}, {float64})


@composite
def _sweep(
    projected: Tensor,
    hidden: Tensor,
    cells: Tensor | None,
    weight_hh: Tensor,
    bias_hh: Tensor | None,
    weight_hr: Tensor | None,
    **options: Any,
) -> tuple[Tensor, ...]:
    """Do `_run`, and lay out each thing that it gives as `projected` is."""
    state = [hidden] if cells is None else [hidden, cells]
    if _is_plain(weight_hr, projected, *state):
        return nn.recurrence(weight_hh, bias_hh, projected, *state, **options)  # type: ignore[no-any-return]
    return _recur(weight_hh, bias_hh, projected, *state, weight_hr=weight_hr, **options)


@_sweep.derivative()
def _of_sweep(
    grad: tuple[Any, ...],
    projected: Tensor,
    hidden: Tensor,
    cells: Tensor | None,
    weight_hh: Tensor,
    weight_hr: Tensor | None,
    result: tuple[Tensor, ...],
    needs: tuple[bool, ...],
    mode: str,
    steps: int,
    direction: int,
) -> tuple[Any, ...]:
    """Only the state's gradient goes back step by step. The weights' are one product each."""
    dtype, batch, (to_recalled, *grads) = weight_hh._spec.dtype, len(hidden), grad
    state, after = [hidden] if cells is None else [hidden, cells], [*map(widen, result[1:])]
    start, length = batch * (direction < 0), batch * (steps - 1)
    before = [
        _joined([widen(first), rest.narrow(0, start, length)], direction)
        for first, rest in zip(state, after, strict=True)
    ]
    grads = [
        like.new_zeros(()).expand_as(like) if own is None else widen(own)
        for own, like in zip(grads, after, strict=True)
    ]
    operands = weight_hh, projected, result[0], *before, *after, *grads
    options: dict[str, Any] = {"mode": mode, "steps": steps, "direction": direction}
    if to_recalled is None and _is_plain(weight_hr, *operands):
        found = [*nn.unwound(*operands, **options)]
    else:
        found = [*_unwind(*operands, weight_hr=weight_hr, to_recalled=to_recalled, **options)]
    of_outputs = None if weight_hr is None else found.pop()
    of_hidden, of_cells = [*found[: len(state)], None][:2]
    of_given, of_recalled, of_hh, of_hr = found[len(state)], found[-1], None, None
    if needs[3]:
        of_hh = cast(of_recalled, dtype).mT @ cast(before[0], dtype).conj()
    if needs[5] and of_outputs is not None:
        shown = (projected + widen(result[0])).chunk(4, 1)[3].sigmoid() * after[1].tanh()
        of_hr = cast(of_outputs, dtype).mT @ cast(shown, dtype)
    return of_given, of_hidden, of_cells, of_hh, of_recalled, of_hr


@op
def advance(
    mode: str,
    projected: Tensor,
    state: State,
    weight_hh: Tensor,
    bias_hh: Tensor | None,
    weight_hr: Tensor | None = None,
    steps: int = 1,
    direction: int = 1,
) -> list[Tensor]:
    """Take some steps on a batch, whose projected inputs are one above the other.

    Return their outputs, laid out likewise, and then the members of the last state.
    """
    dtype = projected._spec.dtype
    weights: list[Any] = [weight_hh, bias_hh, weight_hr]
    if dtype is not weight_hh._spec.dtype:  # By `autocast`, which does not reach in here.
        weights = [None if each is None else cast(each, dtype) for each in weights]
    is_recurrence = steps > 1 and _is_plain(weight_hr, projected, *state)
    if not (is_recurrence or is_followed(projected, *state, *weights)):
        _, states = _run(mode, projected, state, weights, steps, direction)
        return [_joined([each[0] for each in states], direction), *states[-1]]
    first = [*state, None][:2]
    _, *members = _sweep(projected, *first, *weights, mode=mode, steps=steps, direction=direction)
    last = [
        each.unflatten(0, (steps, len(state[0])))[-1 if direction > 0 else 0] for each in members
    ]
    return [clone(each) for each in (members[0], *last)]
