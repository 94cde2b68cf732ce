"""The recurrent networks and their cells."""

from ..._modules.cells import GRUCell, LSTMCell, RNNCell, RNNCellBase
from ..._modules.recurrent import GRU, LSTM, RNN, RNNBase

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]
