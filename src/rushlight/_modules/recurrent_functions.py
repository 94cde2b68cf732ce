"""Recurrent cells and networks as functions of their weights, as at PyTorch's top level."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from .._ops.nn.gates import State, advance
from .._ops.nn.layers import linear
from .._tensor import Tensor
from .recurrent import Weights, run_layers


def _cell(
    mode: str,
    input: Tensor,
    hx: Any,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
) -> Any:
    _, *state = advance(mode, linear(input, w_ih, b_ih), hx if mode == "LSTM" else [hx], w_hh, b_hh)
    return tuple(state) if mode == "LSTM" else state[0]


def _on_rows(
    mode: str,
    rows: Tensor,
    batch_sizes: Sequence[int],
    hx: Any,
    params: Sequence[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
) -> tuple[Tensor, State]:
    directions = 2 if bidirectional else 1
    each, rest = divmod(len(params), num_layers * directions)
    projections = each - (4 if has_biases else 2)
    if rest or projections not in (0, mode == "LSTM"):
        raise RuntimeError(f"{mode.lower()}: {len(params)} parameters do not suit these layers")
    sweeps: list[Weights] = []
    for start in range(0, len(params), each):
        own = params[start : start + each]
        biases = own[2:4] if has_biases else (None, None)
        sweeps.append([*own[:2], *biases, own[-1] if projections else None])
    layers = [sweeps[start : start + directions] for start in range(0, len(sweeps), directions)]
    state = hx if mode == "LSTM" else [hx]
    return run_layers(mode, rows, batch_sizes, state, layers, dropout if train else 0.0)


def _on_padded(
    mode: str,
    input: Tensor,
    hx: Any,
    params: Sequence[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, ...]:
    steps = input.transpose(0, 1) if batch_first else input
    settings = has_biases, num_layers, dropout, train, bidirectional
    batch_sizes = [steps.size(1)] * len(steps)
    rows, state = _on_rows(mode, steps.flatten(0, 1), batch_sizes, hx, params, *settings)
    output = rows.unflatten(0, steps.shape[:2])
    return output.transpose(0, 1) if batch_first else output, *state


def _network(mode: str, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
    """Packed sequences come with their batch sizes, which are the only integers."""
    if args[1:] and isinstance(args[1], Tensor) and args[1].dtype._is_integer:
        rows, state = _on_rows(mode, args[0], args[1].tolist(), *args[2:], **kwargs)
        return rows, *state
    return _on_padded(mode, *args, **kwargs)


_MODES = "GRU", "LSTM", "RNN_RELU", "RNN_TANH"
gru, lstm, rnn_relu, rnn_tanh = (partial(_network, mode) for mode in _MODES)
gru_cell, lstm_cell, rnn_relu_cell, rnn_tanh_cell = (partial(_cell, mode) for mode in _MODES)
