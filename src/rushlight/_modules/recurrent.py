"""Recurrent networks, which run a cell along whole sequences."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any

from .._core.device import DeviceLike
from .._core.dtypes import DType
from .._kernel.cells import CELLS
from .._lazy.state import current
from .._ops.checks import check_choice
from .._ops.nn import dropping
from .._ops.nn.common import Sizes
from .._ops.nn.gates import State, advance
from .._ops.nn.layers import linear
from .._ops.shaping import cat, stack
from .._tensor import Tensor
from .cells import Recurrent, plain_mode
from .sequences import PackedSequence, reordered
from .weighted import add_parameters, changed_settings

Weights = list[Any]  # `weight_ih`, `weight_hh`, `bias_ih`, `bias_hh` and `weight_hr`, or None.

_MOST_STEPS = 64  # In one op, whose trace has them all.


def _stretches(batch_sizes: Sequence[int]) -> list[tuple[int, int]]:
    """Return the steps and the batch size of each stretch of time that one op takes."""
    runs = [(len([*run]), count) for count, run in groupby(batch_sizes)]
    return [
        (min(length - start, _MOST_STEPS), count)
        for length, count in runs
        for start in range(0, length, _MOST_STEPS)
    ]


def _sweep(
    mode: str,
    rows: Tensor,
    batch_sizes: Sequence[int],
    state: State,
    weights: Weights,
    direction: int,
) -> tuple[Tensor, State]:
    """Run one layer in one direction. Each step advances the first few of the sequences."""
    (weight_ih, weight_hh, bias_ih, bias_hh, weight_hr), stretches = (
        weights,
        _stretches(batch_sizes),
    )
    pieces = linear(rows, weight_ih, bias_ih).split([steps * n for steps, n in stretches])
    outputs, batch = [], len(state[0])
    for given, (steps, count) in list(zip(pieces, stretches, strict=True))[::direction]:
        active = state if count == batch else [each[:count] for each in state]
        output, *last = advance(
            mode, given, active, weight_hh, bias_hh, weight_hr, steps, direction
        )
        outputs.append(output)
        pairs = zip(last, state, strict=True)
        state = last if count == batch else [cat([new, old[count:]]) for new, old in pairs]
    return cat(outputs[::direction]) if outputs[1:] else outputs[0], state


def run_layers(
    mode: str,
    rows: Tensor,
    batch_sizes: Sequence[int],
    first: State,
    layers: list[list[Weights]],
    dropout: float,
) -> tuple[Tensor, State]:
    """Run packed sequences through layers, each of which has weights for one or two directions."""
    last: list[State] = []
    for layer in layers:
        if last:
            rows = dropping.dropout(rows, dropout)
        outputs = []
        for weights, direction in zip(layer, (1, -1), strict=False):
            state = [each[len(last)] for each in first]
            output, final = _sweep(mode, rows, batch_sizes, state, weights, direction)
            outputs.append(output)
            last.append(final)
        rows = cat(outputs, 1) if outputs[1:] else outputs[0]
    return rows, [stack(each) for each in zip(*last, strict=True)]


class RNNBase(Recurrent):
    """Layers of cells, in one direction or in both. A padded batch is run as a packed one.

    The `mode` is "RNN_TANH", "RNN_RELU", "GRU" or "LSTM".

    >>> isinstance(rushlight.nn.LSTM(4, 3), rushlight.nn.RNNBase)
    True
    """

    _mode_: Any = property(attrgetter("mode"))

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        check_choice("mode", mode, list(CELLS))
        if isinstance(dropout, bool):  # It is likely meant for a neighbouring argument.
            raise ValueError(f"dropout is {dropout}, but it must be a probability from 0 to 1")
        for name, flag in ("bias", bias), ("batch_first", batch_first):
            if not isinstance(flag, bool):
                raise TypeError(f"{name} is {flag!r}, but it must be True or False")
        dropping.check_probability(dropout)
        if min(hidden_size, num_layers) < 1:
            raise ValueError(
                f"hidden_size, {hidden_size}, and num_layers, {num_layers}, must be positive"
            )
        if proj_size and not (mode == "LSTM" and 0 < proj_size < hidden_size):
            raise ValueError(
                f"proj_size is {proj_size}, but needs an LSTM with a larger hidden_size"
            )
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.dropout = bias, batch_first, float(dropout)
        self.mode, self.bidirectional, self.proj_size = mode, bidirectional, proj_size
        rows, width = CELLS[self._mode_].gates * hidden_size, proj_size or hidden_size
        shapes: dict[str, Sizes] = {}
        for layer in range(num_layers):
            features = width * (1 + bidirectional) if layer else input_size
            for suffix in self._suffixes_(layer):
                shapes[f"weight_ih{suffix}"] = rows, features
                shapes[f"weight_hh{suffix}"] = rows, width
                if bias:
                    shapes[f"bias_ih{suffix}"] = shapes[f"bias_hh{suffix}"] = rows
                if proj_size:
                    shapes[f"weight_hr{suffix}"] = proj_size, hidden_size
        add_parameters(self, device, dtype, **shapes)
        self.flatten_parameters()
        self.reset_parameters()

    def _suffixes_(self, layer: int) -> list[str]:
        """Return how the names of a layer's parameters end, in each direction."""
        return [f"_l{layer}", f"_l{layer}_reverse"][: 1 + self.bidirectional]

    @cached_property  # Programs that drop or replace weights assign to it.
    def _flat_weights_names(self) -> list[str]:
        kinds = ["weight_ih", "weight_hh", *["bias_ih", "bias_hh"] * self.bias]
        kinds += ["weight_hr"] * bool(self.proj_size)
        ends = [end for layer in range(self.num_layers) for end in self._suffixes_(layer)]
        return [kind + end for end in ends for kind in kinds]

    def _check_input_(self, input: Tensor, ranks: tuple[int, ...]) -> None:
        super()._check_input_(input, ranks)
        if input.dtype is not (own := self.weight_ih_l0.dtype) and not current().autocast:
            raise ValueError(
                f"{type(self).__name__}: the input has type {input.dtype}, but the weights {own}"
            )

    def _run_(self, rows: Tensor, batch_sizes: Sequence[int], first: State) -> tuple[Tensor, State]:
        names = ["weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr"]
        present = [*zip(names, (True, True, self.bias, self.bias, self.proj_size), strict=True)]
        layers = [
            [
                [getattr(self, name + suffix) if has else None for name, has in present]
                for suffix in self._suffixes_(layer)
            ]
            for layer in range(self.num_layers)
        ]
        dropout = self.dropout if self.training else 0.0
        return run_layers(self._mode_, rows, batch_sizes, first, layers, dropout)

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        sweeps, width = (
            self.num_layers * (1 + self.bidirectional),
            self.proj_size or self.hidden_size,
        )
        if isinstance(input, PackedSequence):
            self._check_input_(input.data, (2,))
            batch_sizes = input.batch_sizes.tolist()
            state = self._first_state_(input.data, hx, (sweeps, batch_sizes[0]), width)
            state = [reordered(each, 1, input.sorted_indices) for each in state]
            rows, state = self._run_(input.data, batch_sizes, state)
            state = [reordered(each, 1, input.unsorted_indices) for each in state]
            return input._replace(data=rows), self._returned_(state)
        self._check_input_(input, (2, 3))
        is_swapped = self.batch_first and input.ndim == 3
        steps = input.transpose(0, 1) if is_swapped else input
        if not len(steps):
            raise RuntimeError(f"{type(self).__name__}: the sequences must not be empty")
        first = self._first_state_(input, hx, (sweeps, *steps.shape[1:-1]), width)
        state = [each if input.ndim == 3 else each[:, None] for each in first]
        rows, state = self._run_(steps.flatten(0, -2), [state[0].size(1)] * len(steps), state)
        output = rows.view(*steps.shape[:-1], rows.size(1))
        state = [last.view_as(each) for last, each in zip(state, first, strict=True)]
        return output.transpose(0, 1) if is_swapped else output, self._returned_(state)

    def flatten_parameters(self) -> None:
        """Do nothing: the weights need not lie together.

        >>> rushlight.nn.LSTM(4, 3).flatten_parameters()
        """

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer, in each direction.

        >>> list(map(len, rushlight.nn.GRU(4, 3, bidirectional=True).all_weights))
        [4, 4]
        """
        names = ["weight_ih", "weight_hh", *["bias_ih", "bias_hh"] * self.bias]
        names += ["weight_hr"] * bool(self.proj_size)
        suffixes = [each for layer in range(self.num_layers) for each in self._suffixes_(layer)]
        return [[getattr(self, name + suffix) for name in names] for suffix in suffixes]

    def extra_repr(self) -> str:
        settings = changed_settings(self, proj_size=0, num_layers=1, bias=True, batch_first=False)
        settings += changed_settings(self, dropout=0, bidirectional=False)
        return f"{self.input_size}, {self.hidden_size}{settings}"


class _Network(RNNBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        settings = num_layers, bias, batch_first, dropout, bidirectional, proj_size
        super().__init__(self._mode_, input_size, hidden_size, *settings, device, dtype)


class RNN(_Network):
    """Elman's network. It returns the last layer's outputs, and each layer's last state.

    >>> output, hidden = rushlight.nn.RNN(4, 3, num_layers=2)(rushlight.ones(5, 1, 4))
    >>> output.shape, hidden.shape
    (torch.Size([5, 1, 3]), torch.Size([2, 1, 3]))
    """

    _mode_ = plain_mode

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        self.nonlinearity = nonlinearity
        settings = bias, batch_first, dropout, bidirectional
        super().__init__(input_size, hidden_size, num_layers, *settings, 0, device, dtype)


class GRU(_Network):
    """Gated recurrent units, which are called as an `RNN` is.

    >>> output, hidden = rushlight.nn.GRU(4, 3, bidirectional=True)(rushlight.ones(5, 1, 4))
    >>> output.shape
    torch.Size([5, 1, 6])
    """

    _mode_ = "GRU"


class LSTM(_Network):
    """Long short-term memory. Its state is a pair: the hidden vectors, and the cells.

    >>> output, (hidden, cells) = rushlight.nn.LSTM(4, 3, batch_first=True)(rushlight.ones(2, 5, 4))
    >>> output.shape, cells.shape
    (torch.Size([2, 5, 3]), torch.Size([1, 2, 3]))
    """

    _mode_ = "LSTM"
