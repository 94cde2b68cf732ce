"""Storages, and how tensors are bound to them."""

from .rebinding import resize_as_
from .storages import TypedStorage, UntypedStorage, is_storage

__all__ = ["TypedStorage", "UntypedStorage", "is_storage", "resize_as_"]
