"""How `pickle` and `copy` take a tensor apart and put it together.

A tensor is a storage and a layout, so tensors that are copied or pickled together still alias. The
exception is a small view of a large storage, which is pickled with its own elements alone.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, SupportsIndex

from ..._core import dtypes
from ..._core.dtypes import float32, uint8
from ..._dispatch import op
from ..._lazy.base import TensorBase
from ..._prims import Tensor, alias, clone, over, view
from ..creation.classic import Subclass
from ..creation.fills import strided_spec
from ..quantized.packed import packed_of
from .contents import plain_fields
from .rebinding import check_start
from .storages import UntypedStorage, _rebuild_storage, untyped

FORMAT = 1
_ALWAYS_WHOLE_BYTES = 64 << 10

# It is set while a tensor is pickled for a process that will share its storage.
keeps_whole_storages = ContextVar("keeps_whole_storages", default=False)
# Each hears of every new class of tensor, since a pickler's table goes by exact class.
subclass_watchers: set[Callable[[Any], None]] = set()


def _rebuild_tensor(version: int, cls: type[Subclass], *fields: Any) -> Subclass:
    """Unpickle a tensor. Pickles name this as `rushlight._rebuild_tensor`, for good."""
    if version != FORMAT:
        raise RuntimeError(
            f"this tensor was pickled in format {version}, but this release reads only {FORMAT}"
        )
    storage: UntypedStorage
    storage, dtype, shape, strides, offset, *requires_grad = fields
    spec = strided_spec(dtypes.named(dtype), shape, strides)
    check_start(spec, offset)
    if spec.numel and (offset + spec.high) * spec.dtype.itemsize > storage.nbytes():
        raise RuntimeError(f"a pickled {spec} reaches past its {storage.nbytes()} bytes of storage")
    return alias(over(storage._storage, spec, offset), cls).requires_grad_(any(requires_grad))  # type: ignore[no-any-return]


class Span:
    """The bytes from a view's lowest element to its highest. It unpickles as a storage."""

    def __init__(self, tensor: Tensor) -> None:
        spec, itemsize = tensor._spec, tensor._spec.dtype.itemsize
        nbytes = (spec.high - spec.low) * itemsize
        self.raw = view(tensor, (nbytes,), None, spec.low * itemsize, uint8)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _rebuild_storage, plain_fields(self.raw, operator.index(protocol))


@op(is_differentiable=False)
def _fields(tensor: Tensor) -> tuple[Any, ...]:
    spec, whole = tensor._spec, tensor._storage.value.nbytes
    is_small = whole > max(_ALWAYS_WHOLE_BYTES, 2 * _bytes_needed(tensor))
    is_small = is_small and not keeps_whole_storages.get()
    if is_small and (packed := packed_of(tensor)) is not None:
        tensor = packed.trimmed(tensor) if spec.dtype is float32 and spec.numel else tensor
    elif is_small and 0 < spec.high - spec.low <= spec.numel:
        return Span(tensor), spec.dtype._name, spec.shape, spec.strides, -spec.low
    elif is_small:
        tensor = clone(tensor)
    spec = tensor._spec
    return untyped(tensor._storage), spec.dtype._name, spec.shape, spec.strides, tensor._offset


def _bytes_needed(tensor: Tensor) -> int:
    spec = tensor._spec
    return min(spec.numel, spec.high - spec.low) * spec.dtype.itemsize


def reduce_tensor(self: Tensor) -> tuple[Any, ...]:
    """Take the tensor apart for `pickle`.

    >>> import pickle
    >>> pickle.loads(pickle.dumps(rushlight.arange(3)))
    tensor([0, 1, 2])
    """
    fields = (*_fields(self), *[True] * self.requires_grad)
    return _rebuild_tensor, (FORMAT, type(self), *fields), self.__getstate__()


def extra_state(self: Tensor) -> Any:
    """Return the attributes that a user or a subclass has added, in `pickle`'s usual form.

    >>> import copy
    >>> x = rushlight.zeros(2)
    >>> x.label = "origin"
    >>> copy.deepcopy(x).label
    'origin'
    """
    state: Any = object.__getstate__(self)
    attributes, slots = state
    added = {name: value for name, value in slots.items() if name not in TensorBase.__slots__}
    return (attributes, added) if added else attributes


def restore_state(twin: Tensor, state: Any) -> Tensor:
    restore: Callable[[Any], None] | None = getattr(twin, "__setstate__", None)
    if state is not None and restore is not None:
        restore(state)
        return twin
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    vars(twin).update(attributes or {})
    for name, value in slots.items():
        setattr(twin, name, value)
    return twin


def shallow_copy(self: Tensor) -> Tensor:
    """Return another tensor over the same storage, with the same attributes.

    >>> import copy
    >>> x = rushlight.zeros(2)
    >>> copy.copy(x).is_set_to(x)
    True
    """
    return restore_state(
        alias(self, type(self)).requires_grad_(self.requires_grad), self.__getstate__()
    )


def deep_copy(self: Tensor, memo: dict[int, Any]) -> Tensor:
    """Return the same view of a copy of the storage. Tensors that are copied together share it.

    >>> import copy
    >>> x = rushlight.zeros(2)
    >>> whole, tail = copy.deepcopy([x, x[1:]])
    >>> tail += 1
    >>> whole, x
    (tensor([0., 1.]), tensor([0., 0.]))
    """
    cell = copy.deepcopy(untyped(self._storage), memo)._storage
    twin = memo[id(self)] = alias(over(cell, self._spec, self._offset), type(self))
    twin.requires_grad = self.requires_grad
    if self.is_leaf:
        twin.grad = copy.deepcopy(self.grad, memo)
    return restore_state(twin, copy.deepcopy(self.__getstate__(), memo))
