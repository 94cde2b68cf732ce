"""Looks over a call's arguments once, for its trace's key, its tensors, and anything unusual."""

from __future__ import annotations

from typing import Any

from .._core.device import Device
from .._core.dtypes import DType
from .._core.layout import Size
from .._lazy.base import TensorBase
from .._lazy.batched import Batched
from .._lazy.device import DeviceInterface

# What a call may have. With none of these, its key and its tensors say all that there is to it.
OPAQUE, ELSEWHERE, SIGNED, OVERRIDES, TRACKED, BATCHED = 1, 2, 4, 8, 16, 32
INTEGERS = 64  # This one matters only to some ops.
SPARSE = 128  # It comes with OVERRIDES, so that other calls need not look for it.

# Classes whose instances stand for themselves in a key. Others may join, if they never change.
constant_classes: set[type] = {str, type(None), type(...), DType, Device}
plain_classes: set[type] = set()  # Of the tensors that have no `__torch_function__` to call.
sparse_classes: set[type] = set()  # Of the sparse layouts, and of what their storages hold.

# In the compiled core, these names are C's variables, which other modules cannot see.
_OPAQUE, _ELSEWHERE, _SIGNED, _OVERRIDES = OPAQUE, ELSEWHERE, SIGNED, OVERRIDES
_TRACKED, _BATCHED, _INTEGERS = TRACKED, BATCHED, INTEGERS
_constant_classes, _plain_classes = constant_classes, plain_classes
_LONGEST_KEY = 256
_DEEPEST = 3


def describe(
    things: Any, key: list[Any], tensors: list[Any], device: DeviceInterface, depth: int
) -> int:
    """Add some arguments to a key and a list of tensors, and return the traits that they have."""
    traits = 0
    for thing in things:
        kind = type(thing)
        if kind is int:
            key.append(thing)
            traits |= _INTEGERS
        elif isinstance(thing, TensorBase):
            tensor = thing
            value = tensor._storage.value
            tensors.append(tensor)
            key.append(tensor._spec)
            if value.device is not device or device.rank:
                key.append(value.device)
                traits |= _ELSEWHERE
            if value.packed is not None:
                key.append(value.packed.kind)
                if type(value.packed) in sparse_classes:
                    traits |= _OVERRIDES | SPARSE
            elif value.fence is not None and type(value) is Batched:
                key.append(value.kind)
                traits |= _BATCHED
            if tensor._signs:
                traits |= _SIGNED
            root = tensor._base
            if tensor._node is not None or (root is not None and root._node is not None):
                traits |= _TRACKED
            if kind not in _plain_classes:
                traits |= _OVERRIDES
        elif kind is float or kind is bool:
            key.append(kind)
            key.append(thing if thing or kind is bool else repr(thing))  # There are two zeros.
        elif kind is complex:
            key.append(kind)
            key.append(repr(thing))
        elif kind in _constant_classes:
            key.append(thing)
        elif kind is slice:
            key.append(kind)
            traits |= describe(
                (thing.start, thing.stop, thing.step), key, tensors, device, depth + 1
            )
        elif isinstance(thing, (tuple, list)) and depth < _DEEPEST:
            key.append(kind)
            key.append(len(thing))
            is_long = len(key) + len(thing) > _LONGEST_KEY
            if not is_long or (thing and isinstance(thing[0], TensorBase)):
                traits |= describe(thing, key, tensors, device, depth + 1)
            if is_long or not (kind is tuple or kind is list or kind is Size):
                traits |= _OPAQUE
        elif kind in sparse_classes:
            traits |= _OPAQUE | _OVERRIDES | SPARSE
        else:
            traits |= _OPAQUE | _OVERRIDES if hasattr(kind, "__torch_function__") else _OPAQUE
    return traits
