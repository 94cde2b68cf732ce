"""The methods that reach a tensor's storage."""

from typing import Any

from .._lazy.base import Methods
from .._ops.storage import interprocess, pickling, rebinding, storages
from .._ops.traits import rarer


class StorageMethods(Methods):
    __slots__ = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for watcher in pickling.subclass_watchers:
            watcher(cls)

    __copy__ = pickling.shallow_copy
    __deepcopy__ = pickling.deep_copy
    __getstate__ = pickling.extra_state
    __reduce__ = pickling.reduce_tensor

    data_ptr = storages.data_ptr
    const_data_ptr = data_ptr
    dim_order = rarer.dim_order
    grad_dtype = property(rarer.grad_dtype, rarer.set_grad_dtype)
    is_set_to = rebinding.is_set_to
    is_shared = interprocess.is_shared
    module_load = rarer.module_load
    resize = rarer.resize
    resize_as = rarer.resize_as
    resize_ = rebinding.resize_
    resize_as_ = rebinding.resize_as_
    set_ = rebinding.set_
    share_memory_ = interprocess.share_memory_
    storage = _typed_storage = storages.storage
    untyped_storage = storages.untyped_storage
