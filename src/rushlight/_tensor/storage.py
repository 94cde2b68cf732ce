"""The methods that reach a tensor's storage."""

from .._lazy.base import Methods
from .._ops.storage import pickling, rebinding, storages


class StorageMethods(Methods):
    __slots__ = ()

    __copy__ = pickling.shallow_copy
    __deepcopy__ = pickling.deep_copy
    __getstate__ = pickling.extra_state
    __reduce__ = pickling.reduce_tensor

    data_ptr = storages.data_ptr
    is_set_to = rebinding.is_set_to
    resize_ = rebinding.resize_
    resize_as_ = rebinding.resize_as_
    set_ = rebinding.set_
    storage = storages.storage
    untyped_storage = storages.untyped_storage
