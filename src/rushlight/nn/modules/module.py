"""The base class of layers and models."""

from ..._modules.module import Module
from ..._modules.state import _IncompatibleKeys as _IncompatibleKeys  # Pickles name it here.

__all__ = ["Module"]
