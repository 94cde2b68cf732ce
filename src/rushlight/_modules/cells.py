"""One step of each kind of recurrent network."""

from __future__ import annotations

import math
from typing import Any

from .._core.device import DeviceLike
from .._core.dtypes import DType
from .._kernel.cells import CELLS
from .._ops.checks import check_choice
from .._ops.nn.gates import State, advance
from .._ops.nn.layers import linear
from .._tensor import Tensor
from .initializers import initialize
from .module import Module
from .weighted import Weighted, changed_settings


def _plain_mode(layer: Module) -> str:
    check_choice("nonlinearity", layer.nonlinearity, ("tanh", "relu"))
    return f"RNN_{layer.nonlinearity.upper()}"


plain_mode: Any = property(_plain_mode)


class Recurrent(Weighted):
    """What a cell and a whole network share."""

    _mode_: str
    input_size: int
    hidden_size: int
    bias: Any  # Here it only says whether there are biases.

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(self.hidden_size or math.inf)
        for parameter in self.parameters():
            initialize("uniform_", parameter, -bound, bound)

    def _check_input_(self, input: Tensor, ranks: tuple[int, ...]) -> None:
        if not isinstance(input, Tensor):
            raise TypeError(f"{type(self).__name__}: expected a tensor, not {type(input).__name__}")
        if input.ndim not in ranks or input.size(-1) != self.input_size:
            error = RuntimeError if input.ndim in ranks else ValueError
            raise error(
                f"{type(self).__name__}: the input has shape {list(input.shape)}, but it must be "
                f"{' or '.join(f'{rank}-d' for rank in ranks)}, with {self.input_size} features"
            )

    def _first_state_(self, input: Tensor, hx: Any, leading: tuple[int, ...], width: int) -> State:
        """Check the state that was given, or else make one of zeros."""
        shapes = [(*leading, width)] + [(*leading, self.hidden_size)] * (self._mode_ == "LSTM")
        if hx is None:
            return [input.new_zeros(shape) for shape in shapes]
        state = [hx] if isinstance(hx, Tensor) else list(hx)
        if [each.shape for each in state] != shapes:
            raise RuntimeError(
                f"{type(self).__name__}: the state has shapes {[list(h.shape) for h in state]}, "
                f"but they must be {[list(shape) for shape in shapes]}"
            )
        return state

    def _returned_(self, state: State) -> Any:
        return tuple(state) if self._mode_ == "LSTM" else state[0]


class RNNCellBase(Recurrent):
    """The weights of a cell with `num_chunks` gates. A subclass defines `forward`.

    >>> rushlight.nn.RNNCellBase(4, 3, True, num_chunks=2).weight_ih.shape
    torch.Size([6, 4])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        rows = num_chunks * hidden_size
        biases = dict.fromkeys(("bias_ih", "bias_hh"), rows if bias else None)
        weights = {"weight_ih": (rows, input_size), "weight_hh": (rows, hidden_size)}
        self._create_(device, dtype, **weights, **biases)

    def extra_repr(self) -> str:
        settings = changed_settings(self, bias=True, nonlinearity="tanh")
        return f"{self.input_size}, {self.hidden_size}{settings}"


class _Cell(RNNCellBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, CELLS[self._mode_].gates, device, dtype)

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        self._check_input_(input, (1, 2))
        state = self._first_state_(input, hx, input.shape[:-1], self.hidden_size)
        rows, *state = (each if input.ndim == 2 else each[None] for each in (input, *state))
        given = linear(rows, self.weight_ih, self.bias_ih)
        _, *state = advance(self._mode_, given, state, self.weight_hh, self.bias_hh)
        return self._returned_([each if input.ndim == 2 else each[0] for each in state])


class RNNCell(_Cell):
    """One step of an `RNN`.

    >>> rushlight.nn.RNNCell(4, 3)(rushlight.ones(2, 4)).shape
    torch.Size([2, 3])
    """

    _mode_ = plain_mode

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        self.nonlinearity = nonlinearity
        super().__init__(input_size, hidden_size, bias, device, dtype)


class GRUCell(_Cell):
    """One step of a `GRU`.

    >>> rushlight.nn.GRUCell(4, 3)(rushlight.ones(2, 4)).shape
    torch.Size([2, 3])
    """

    _mode_ = "GRU"


class LSTMCell(_Cell):
    """One step of an `LSTM`.

    >>> hidden, cells = rushlight.nn.LSTMCell(4, 3)(rushlight.ones(2, 4))
    >>> hidden.shape
    torch.Size([2, 3])
    """

    _mode_ = "LSTM"
