"""Facts about tensors and types, and the defaults and modes that code can ask about."""

from .autograd import (
    detach,
    enable_grad,
    inference_mode,
    is_grad_enabled,
    is_inference_mode_enabled,
    no_grad,
    set_grad_enabled,
)
from .defaults import (
    get_default_device,
    get_default_dtype,
    set_default_device,
    set_default_dtype,
    set_default_tensor_type,
)
from .limits import finfo, iinfo
from .queries import is_complex, is_floating_point, is_same_size, is_signed, is_tensor, numel

__all__ = [
    "detach",
    "enable_grad",
    "finfo",
    "get_default_device",
    "get_default_dtype",
    "iinfo",
    "inference_mode",
    "is_complex",
    "is_floating_point",
    "is_grad_enabled",
    "is_inference_mode_enabled",
    "is_same_size",
    "is_signed",
    "is_tensor",
    "no_grad",
    "numel",
    "set_default_device",
    "set_default_dtype",
    "set_default_tensor_type",
    "set_grad_enabled",
]
