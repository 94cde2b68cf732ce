"""The elementwise parts of recurrent cells. A step is small, so each is one primitive."""

from __future__ import annotations

from ..._dispatch import op
from ..._kernel import maths
from ..._kernel.builder import Value
from ..._prims import Tensor, apply
from .common import float_primitive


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


@op
def lstm_step(given: Tensor, recalled: Tensor, hidden: Tensor, cells: Tensor) -> list[Tensor]:
    admit, keep, candidate, show = (given + recalled).chunk(4, 1)
    cells = apply(_lstm_cells, admit, keep, candidate, cells)
    return [apply(_lstm_hidden, show, cells), cells]


@op
def gru_step(given: Tensor, recalled: Tensor, hidden: Tensor) -> list[Tensor]:
    reset, update, _ = (given + recalled).chunk(3, 1)
    last = [each.narrow(1, 2 * hidden.size(1), hidden.size(1)) for each in (given, recalled)]
    return [apply(_gru_hidden, reset, update, *last, hidden)]
