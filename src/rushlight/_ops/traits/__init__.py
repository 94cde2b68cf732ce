"""Facts about tensors and types, and the defaults and modes that code can ask about."""

from .defaults import (
    get_default_device,
    get_default_dtype,
    set_default_device,
    set_default_dtype,
    set_default_tensor_type,
)
from .detaching import detach
from .limits import finfo, iinfo
from .queries import is_complex, is_floating_point, is_same_size, is_signed, is_tensor, numel

__all__ = [
    "detach",
    "finfo",
    "get_default_device",
    "get_default_dtype",
    "iinfo",
    "is_complex",
    "is_floating_point",
    "is_same_size",
    "is_signed",
    "is_tensor",
    "numel",
    "set_default_device",
    "set_default_dtype",
    "set_default_tensor_type",
]
