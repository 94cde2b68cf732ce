"""Saving memory, by running parts of a model again in the backward pass."""

from .._checkpoint.api import (
    checkpoint,
    checkpoint_sequential,
    noop_context_fn,
    set_checkpoint_debug_enabled,
    set_checkpoint_early_stop,
)
from .._checkpoint.conditions import DefaultDeviceType, get_device_states, set_device_states
from .._checkpoint.reentrant import CheckpointFunction, check_backward_validity, detach_variable
from .._checkpoint.regions import CheckpointError

__all__ = [
    "CheckpointError",
    "CheckpointFunction",
    "DefaultDeviceType",
    "check_backward_validity",
    "checkpoint",
    "checkpoint_sequential",
    "detach_variable",
    "get_device_states",
    "noop_context_fn",
    "set_checkpoint_debug_enabled",
    "set_checkpoint_early_stop",
    "set_device_states",
]
