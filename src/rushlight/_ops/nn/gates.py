"""The steps of recurrent cells. A step is small, so its elementwise parts are primitives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..._dispatch import op
from ..._kernel import maths
from ..._kernel.builder import Value
from ..._prims import Tensor, apply, cast, clone, composite, is_followed
from ..precision import widen
from ..shaping import cat
from . import slopes
from .common import float_primitive
from .layers import linear

State = Sequence[Tensor]  # The hidden vectors and then, in an LSTM, the cells.


@float_primitive(cost=70)
def _lstm_cells(admit: Value, keep: Value, candidate: Value, cells: Value) -> Value:
    return maths.sigmoid(keep) * cells + maths.sigmoid(admit) * maths.tanh(candidate)


@float_primitive(cost=46)
def _lstm_hidden(show: Value, cells: Value) -> Value:
    return maths.sigmoid(show) * maths.tanh(cells)


@float_primitive(cost=70)
def _gru_hidden(reset: Value, update: Value, given: Value, recalled: Value, hidden: Value) -> Value:
    candidate = maths.tanh(given + maths.sigmoid(reset) * recalled)
    return candidate + maths.sigmoid(update) * (hidden - candidate)


def _lstm_step(given: Tensor, recalled: Tensor, hidden: Tensor, cells: Tensor) -> list[Tensor]:
    admit, keep, candidate, show = (given + recalled).chunk(4, 1)
    cells = apply(_lstm_cells, admit, keep, candidate, cells)
    return [apply(_lstm_hidden, show, cells), cells]


def _gru_step(given: Tensor, recalled: Tensor, hidden: Tensor) -> list[Tensor]:
    reset, update, _ = (given + recalled).chunk(3, 1)
    last = [each.narrow(1, 2 * hidden.size(1), hidden.size(1)) for each in (given, recalled)]
    return [apply(_gru_hidden, reset, update, *last, hidden)]


class _Mode(NamedTuple):
    """`step` takes the projected input, the projected hidden vectors, and the state's members."""

    step: Callable[..., State]
    gates: int
    slopes: Callable[..., slopes.Step]


MODES = {
    "RNN_TANH": _Mode(lambda given, recalled, _: [(given + recalled).tanh()], 1, slopes.of_tanh),
    "RNN_RELU": _Mode(lambda given, recalled, _: [(given + recalled).relu()], 1, slopes.of_relu),
    "GRU": _Mode(_gru_step, 3, slopes.of_gru),
    "LSTM": _Mode(_lstm_step, 4, slopes.of_lstm),
}


def _run(
    mode: str, projected: Tensor, state: State, weights: list[Any], steps: int, direction: int
) -> tuple[list[Tensor], list[State]]:
    """Return the projected hidden vectors before each step, and the state after it."""
    (weight_hh, bias_hh, weight_hr), dtype = weights, projected._spec.dtype
    is_mixed = dtype._is_half  # Under `autocast`, the state may be wider.
    recalled, states = [], []
    for given in projected.unflatten(0, (steps, len(state[0]))).unbind()[::direction]:
        recalled.append(linear(cast(state[0], dtype) if is_mixed else state[0], weight_hh, bias_hh))
        hidden, *cells = MODES[mode].step(given, recalled[-1], *state)
        state = [hidden if weight_hr is None else linear(cast(hidden, dtype), weight_hr), *cells]
        states.append(state)
    return recalled, states


def _joined(by_step: Sequence[Tensor], direction: int) -> Tensor:
    return cat(by_step[::direction]) if by_step[1:] else by_step[0]


@composite
def _sweep(
    projected: Tensor,
    hidden: Tensor,
    cells: Tensor | None,
    weight_hh: Tensor,
    bias_hh: Tensor | None,
    weight_hr: Tensor | None,
    *,
    mode: str,
    steps: int,
    direction: int,
) -> tuple[Tensor, ...]:
    """Do `_run`, and lay out each thing that it gives as `projected` is."""
    state = [hidden] if cells is None else [hidden, cells]
    weights = [weight_hh, bias_hh, weight_hr]
    recalled, states = _run(mode, projected, state, weights, steps, direction)
    return tuple([_joined(each, direction) for each in (recalled, *zip(*states, strict=True))])


def _plus(a: Any, b: Any) -> Any:
    return a if b is None else b if a is None else a + b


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
    dtype, batch = weight_hh._spec.dtype, len(hidden)
    recalled, *after = map(widen, result)
    before = [
        _joined(
            [widen(first), rest.narrow(0, batch * (direction < 0), len(rest) - batch)], direction
        )
        for first, rest in zip((hidden, cells), after, strict=False)
        if first is not None
    ]
    step = MODES[mode].slopes(widen(projected), recalled, before, after)
    of_hidden = of_cells = None
    found: list[tuple[Tensor, Tensor, Tensor]] = []
    for number in range(steps)[::-direction]:
        rows = slice(number * batch, (number + 1) * batch)
        to_recalled, to_hidden, *to_cells = (None if g is None else widen(g[rows]) for g in grad)
        of_output = _plus(of_hidden, to_hidden)
        of_output = after[0].new_zeros(hidden.shape) if of_output is None else of_output
        inner = of_output if weight_hr is None else widen(cast(of_output, dtype) @ weight_hr)
        of_given, of_recalled, of_hidden, of_cells = step(
            rows, inner, _plus(of_cells, [*to_cells, None][0])
        )
        of_recalled = cast(_plus(of_recalled, to_recalled), dtype)
        if len(found) < steps - 1 or needs[1]:
            of_hidden = _plus(of_hidden, widen(of_recalled @ weight_hh.conj()))
        found.append((of_given, of_recalled, of_output))
    givens, recalls, outputs = zip(*found, strict=True)
    of_given = _joined(givens, -direction)
    of_recalled = of_given if givens[0] is recalls[0] else _joined(recalls, -direction)
    of_weights: list[Any] = [None, of_recalled, None]
    if needs[3]:
        of_weights[0] = of_recalled.mT @ cast(before[0], dtype).conj()
    if needs[5]:
        shown = (projected + recalled).chunk(4, 1)[3].sigmoid() * after[1].tanh()
        of_weights[2] = cast(_joined(outputs, -direction), dtype).mT @ cast(shown, dtype)
    return of_given, of_hidden, of_cells, *of_weights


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

    Return their outputs, laid out likewise, and then the members of the last state. As one op, the
    steps of a small network are one native call.
    """
    dtype = projected._spec.dtype
    weights: list[Any] = [weight_hh, bias_hh, weight_hr]
    if dtype is not weight_hh._spec.dtype:  # By `autocast`, which does not reach in here.
        weights = [None if each is None else cast(each, dtype) for each in weights]
    if not is_followed(projected, *state, *weights):
        _, states = _run(mode, projected, state, weights, steps, direction)
        return [_joined([each[0] for each in states], direction), *states[-1]]
    first = [*state, None][:2]
    _, *states = _sweep(projected, *first, *weights, mode=mode, steps=steps, direction=direction)
    last = [
        each.unflatten(0, (steps, len(state[0])))[-1 if direction > 0 else 0] for each in states
    ]
    return [clone(each) for each in (states[0], *last)]
