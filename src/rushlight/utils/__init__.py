"""Data loading, and the other parts of `torch.utils` that models and libraries import."""

import typing as _typing

from .._autograd.swapping import swap_tensors
from .._stand_in.on_demand import offer_modules as _offer_modules
from . import checkpoint, dlpack, hooks

if _typing.TYPE_CHECKING:
    from . import data, flop_counter, model_zoo

__all__ = ["checkpoint", "data", "dlpack", "flop_counter", "hooks", "model_zoo", "swap_tensors"]

_offer_modules(__name__, "_pytree", "data", "flop_counter", "model_zoo")
