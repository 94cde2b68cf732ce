"""One step of each kind of recurrent cell, and its derivative.

A step takes the gates of the projected input, those of the projected hidden vectors, and the
state's members. The derivatives only do arithmetic and call `Functions`, so they serve tensors too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import maths
from .builder import Value, where

Parts = Sequence[Any]
# The gradients of both kinds of gates, and those of the members by other ways than through a gate.
Pulled = tuple[Parts, Parts, Parts]


class Functions(NamedTuple):
    sigmoid: Callable[[Any], Any]
    tanh: Callable[[Any], Any]
    where: Callable[[Any, Any, Any], Any]


IN_A_KERNEL = Functions(maths.sigmoid, maths.tanh, where)


class Cell(NamedTuple):
    """`slopes` also takes the state after a step. `pull` takes them and that state's gradients."""

    gates: int
    step: Callable[[Parts, Parts, Parts], Parts]
    slopes: Callable[[Functions, Parts, Parts, Parts, Parts], Parts]
    pull: Callable[[Functions, Parts, Parts], Pulled]
    members: int = 1
    is_additive: bool = True  # Whether only the sum of the two kinds of gates matters.


def _through_gate(grad: Any) -> Pulled:
    return [grad], [grad], [None]


def gru_hidden(reset: Value, update: Value, given: Value, recalled: Value, hidden: Value) -> Value:
    candidate = maths.tanh(given + maths.sigmoid(reset) * recalled)
    return candidate + maths.sigmoid(update) * (hidden - candidate)


def _gru_step(given: Parts, recalled: Parts, state: Parts) -> Parts:
    reset, update = given[0] + recalled[0], given[1] + recalled[1]
    return [gru_hidden(reset, update, given[2], recalled[2], state[0])]


def _gru_slopes(f: Functions, given: Parts, recalled: Parts, before: Parts, after: Parts) -> Parts:
    reset, update = (f.sigmoid(given[n] + recalled[n]) for n in range(2))
    candidate = f.tanh(given[2] + reset * recalled[2])
    to_candidate = (1 - update) * (1 - candidate * candidate)
    to_recalled = to_candidate * reset
    to_reset = to_recalled * recalled[2] * (1 - reset)
    to_update = (before[0] - candidate) * update * (1 - update)
    return to_reset, to_update, to_candidate, to_recalled, update


def _gru_pull(f: Functions, slopes: Parts, grads: Parts) -> Pulled:
    reset, update, given, recalled, hidden = (grads[0] * slope for slope in slopes)
    return [reset, update, given], [reset, update, recalled], [hidden]


def lstm_cells(admit: Value, keep: Value, candidate: Value, cells: Value) -> Value:
    return maths.sigmoid(keep) * cells + maths.sigmoid(admit) * maths.tanh(candidate)


def lstm_hidden(show: Value, cells: Value) -> Value:
    return maths.sigmoid(show) * maths.tanh(cells)


def _lstm_step(given: Parts, recalled: Parts, state: Parts) -> Parts:
    admit, keep, candidate, show = (a + b for a, b in zip(given, recalled, strict=True))
    cells = lstm_cells(admit, keep, candidate, state[1])
    return lstm_hidden(show, cells), cells


def _lstm_slopes(f: Functions, given: Parts, recalled: Parts, before: Parts, after: Parts) -> Parts:
    admit, keep, candidate, show = (a + b for a, b in zip(given, recalled, strict=True))
    admit, keep, show = map(f.sigmoid, (admit, keep, show))
    candidate, shown = f.tanh(candidate), f.tanh(after[1])
    return (
        candidate * admit * (1 - admit),
        before[1] * keep * (1 - keep),
        admit * (1 - candidate * candidate),
        shown * show * (1 - show),
        show * (1 - shown * shown),
        keep,
    )


def _lstm_pull(f: Functions, slopes: Parts, grads: Parts) -> Pulled:
    *to_gates, to_show, to_cells, keep = slopes
    cells = grads[0] * to_cells + grads[1]
    gates = [*[cells * each for each in to_gates], grads[0] * to_show]
    return gates, gates, [None, cells * keep]


CELLS = {
    "RNN_TANH": Cell(
        1,
        lambda given, recalled, state: [maths.tanh(given[0] + recalled[0])],
        lambda f, given, recalled, before, after: [1 - after[0] * after[0]],
        lambda f, slopes, grads: _through_gate(grads[0] * slopes[0]),
    ),
    "RNN_RELU": Cell(
        1,
        lambda given, recalled, state: [where((gate := given[0] + recalled[0]) < 0.0, 0.0, gate)],
        lambda f, given, recalled, before, after: [after[0] <= 0],
        lambda f, slopes, grads: _through_gate(f.where(slopes[0], 0.0, grads[0])),
    ),
    "GRU": Cell(3, _gru_step, _gru_slopes, _gru_pull, is_additive=False),
    "LSTM": Cell(4, _lstm_step, _lstm_slopes, _lstm_pull, members=2),
}
