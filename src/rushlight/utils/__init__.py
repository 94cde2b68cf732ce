"""Data loading, and the other parts of `torch.utils` that models and libraries import."""

import typing as _typing

from .._stand_in.on_demand import offer_modules as _offer_modules
from . import checkpoint, dlpack, hooks

if _typing.TYPE_CHECKING:
    from . import data

__all__ = ["checkpoint", "data", "dlpack", "hooks"]

_offer_modules(__name__, "data")
