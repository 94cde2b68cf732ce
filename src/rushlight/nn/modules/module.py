"""The base class of layers and models."""

from ..._modules.module import Module
from ..._modules.state import _EXTRA_STATE_KEY_SUFFIX as _EXTRA_STATE_KEY_SUFFIX
from ..._modules.state import _IncompatibleKeys as _IncompatibleKeys  # Pickles name it here.

__all__ = ["Module"]
