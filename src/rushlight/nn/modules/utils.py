"""Spread one setting over each dimension. The names look private, but programs import them."""

from ..._modules.settings import repeated as _ntuple

_single, _pair, _triple, _quadruple = map(_ntuple, range(1, 5))
