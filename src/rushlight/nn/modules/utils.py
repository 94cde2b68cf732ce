"""Helpers for settings and for state. Some names look private, but programs import them."""

from ..._modules.settings import repeated as _ntuple
from ..._modules.state import consume_prefix_in_state_dict_if_present

__all__ = ["consume_prefix_in_state_dict_if_present"]

_single, _pair, _triple, _quadruple = map(_ntuple, range(1, 5))
