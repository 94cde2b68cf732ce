"""What `load` rebuilds, and what it leaves in place of the rest, as in `torch.serialization`."""

from ._files.api import get_unsafe_globals_in_checkpoint, load, save
from ._files.placeholder import Placeholder
from ._files.trust import add_safe_globals, clear_safe_globals, get_safe_globals, safe_globals

__all__ = [
    "Placeholder",
    "add_safe_globals",
    "clear_safe_globals",
    "get_safe_globals",
    "get_unsafe_globals_in_checkpoint",
    "load",
    "safe_globals",
    "save",
]
