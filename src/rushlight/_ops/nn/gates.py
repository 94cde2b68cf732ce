"""The steps of recurrent cells. A step is small, so its elementwise parts are primitives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..._dispatch import op
from ..._kernel import maths
from ..._kernel.builder import Value
from ..._prims import Tensor, apply, cast
from ..shaping import cat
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


# Each mode's step, and its number of gates. A step takes the projected input, the projected hidden
# vectors, and the members of the state.
MODES: dict[str, tuple[Callable[..., State], int]] = {
    "RNN_TANH": (lambda given, recalled, hidden: [(given + recalled).tanh()], 1),
    "RNN_RELU": (lambda given, recalled, hidden: [(given + recalled).relu()], 1),
    "GRU": (_gru_step, 3),
    "LSTM": (_lstm_step, 4),
}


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
    dtype, outputs = projected._spec.dtype, []
    is_lowered = dtype is not weight_hh._spec.dtype  # By `autocast`, which does not reach in here.

    def lowered(tensor: Any) -> Any:
        return cast(tensor, dtype) if is_lowered and tensor is not None else tensor

    weight_hh, bias_hh, weight_hr = map(lowered, (weight_hh, bias_hh, weight_hr))
    for given in projected.unflatten(0, (steps, len(state[0]))).unbind()[::direction]:
        recalled = linear(lowered(state[0]), weight_hh, bias_hh)
        hidden, *cells = MODES[mode][0](given, recalled, *state)
        outputs.append(hidden if weight_hr is None else linear(lowered(hidden), weight_hr))
        state = [outputs[-1], *cells]
    return [cat(outputs[::direction]) if steps > 1 else outputs[0], *state]
