"""How `pickle` and `copy` take a tensor apart and put it together.

A tensor is a storage and a layout, so tensors that are copied or pickled together still alias. A
small view of a large storage is pickled with its own elements alone, and `kin` sees to the rest.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, SupportsIndex

from ..._core import dtypes
from ..._core.dtypes import float32, uint8
from ..._core.spec import Spec
from ..._dispatch import op
from ..._history.edges import set_requires_grad
from ..._lazy.base import TensorBase
from ..._prims import Tensor, alias, clone, over, view, view_with
from ..creation.classic import Subclass
from ..creation.fills import strided_spec
from ..quantized.packed import packed_of
from ..sparse.contents import is_sparse
from ..sparse.pickling import _rebuild_sparse, taken_apart
from .contents import plain_fields
from .kin import join_piece, join_whole, kin_of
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
    storage, dtype, shape, strides, offset, *more = fields
    spec = strided_spec(dtypes.named(dtype), shape, strides)
    _check_within(spec, offset, storage.nbytes())
    tensor: Any = alias(over(storage._storage, spec, offset), cls)
    kin: Any
    tensor._signs, kin, place, *requires_grad = more or (0, None, None)
    set_requires_grad(tensor, any(requires_grad))
    if place is not None:
        spec = strided_spec(spec.dtype, shape, place[0])
        _check_within(spec, place[1], kin["nbytes"])
        join_piece(kin, tensor, spec, place[1])
    elif kin is not None:
        join_whole(kin, storage._storage)
    return tensor  # type: ignore[no-any-return]


def _check_within(spec: Spec, offset: int, nbytes: int) -> None:
    check_start(spec, offset)
    if spec.numel and (offset + spec.high) * spec.dtype.itemsize > nbytes:
        raise RuntimeError(f"a pickled {spec} reaches past its {nbytes} bytes of storage")


class Span:
    """The bytes from a view's lowest element to its highest. It unpickles as a storage."""

    def __init__(self, tensor: Tensor) -> None:
        spec, itemsize = tensor._spec, tensor._spec.dtype.itemsize
        nbytes = (spec.high - spec.low) * itemsize
        self.raw = view(tensor, (nbytes,), None, spec.low * itemsize, uint8)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _rebuild_storage, plain_fields(self.raw, operator.index(protocol))


@op(sees_signs=True, is_differentiable=False)
def _fields(tensor: Tensor) -> tuple[Any, ...]:
    spec, storage, signs = tensor._spec, tensor._storage, tensor._signs
    if storage.value.nbytes <= _ALWAYS_WHOLE_BYTES or keeps_whole_storages.get():
        return *_whole(tensor), signs, None, None
    if storage.value.nbytes <= 2 * _bytes_needed(tensor):
        return *_whole(tensor), signs, kin_of(storage), None
    place = (kin_of(storage), (spec.strides, tensor._offset)) if spec.numel else (None, None)
    return *_alone(view_with(tensor, spec)), signs, *place


def _whole(tensor: Tensor) -> tuple[Any, ...]:
    spec = tensor._spec
    return untyped(tensor._storage), spec.dtype._name, spec.shape, spec.strides, tensor._offset


def _alone(tensor: Tensor) -> tuple[Any, ...]:
    spec = tensor._spec
    if (packed := packed_of(tensor)) is not None:
        return _whole(packed.trimmed(tensor) if spec.dtype is float32 and spec.numel else tensor)
    if 0 < spec.high - spec.low <= spec.numel and not tensor.is_meta:
        return Span(tensor), spec.dtype._name, spec.shape, spec.strides, -spec.low
    return _whole(clone(tensor))


def _bytes_needed(tensor: Tensor) -> int:
    spec = tensor._spec
    return min(spec.numel, spec.high - spec.low) * spec.dtype.itemsize


def reduce_tensor(self: Tensor) -> tuple[Any, ...]:
    """Take the tensor apart for `pickle`.

    >>> import pickle
    >>> pickle.loads(pickle.dumps(rushlight.arange(3)))
    tensor([0, 1, 2])
    """
    if is_sparse(self):
        parts = type(self), *taken_apart(self), self.requires_grad
        return _rebuild_sparse, parts, self.__getstate__()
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
    if is_sparse(self):
        cell = self.detach().clone()._storage
    else:
        cell = copy.deepcopy(untyped(self._storage), memo)._storage
    twin = memo[id(self)] = alias(over(cell, self._spec, self._offset), type(self))
    twin._signs, twin.requires_grad = self._signs, self.requires_grad
    if self.is_leaf:
        twin.grad = copy.deepcopy(self.grad, memo)
    return restore_state(twin, copy.deepcopy(self.__getstate__(), memo))
