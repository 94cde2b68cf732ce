"""How `pickle` and `copy` take a tensor apart and put it together.

A tensor is a storage and a layout, so tensors that are copied or pickled together still alias. A
small view of a large storage is pickled with its own elements alone, and `kin` sees to the rest.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex

from ..._core import dtypes
from ..._core.dtypes import float32, uint8
from ..._core.spec import Spec
from ..._dispatch import op
from ..._lazy.base import TensorBase
from ..._prims import Tensor, clone, over, view, view_with
from ..creation.classic import Subclass, as_subclass
from ..creation.fills import strided_spec
from ..quantized.packed import packed_of
from .contents import plain_fields
from .kin import join_piece, join_whole, kin_of
from .rebinding import check_start
from .storages import UntypedStorage, _rebuild_storage, untyped

FORMAT = 1
_ALWAYS_WHOLE_BYTES = 64 << 10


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
    tensor: Any = as_subclass(over(storage._storage, spec, offset), cls)
    kin: Any
    tensor._signs, kin, place = more or (0, None, None)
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


class _Span:
    """The bytes from a view's lowest element to its highest. It unpickles as a storage."""

    def __init__(self, tensor: Tensor) -> None:
        spec, itemsize = tensor._spec, tensor._spec.dtype.itemsize
        nbytes = (spec.high - spec.low) * itemsize
        self._raw = view(tensor, (nbytes,), None, spec.low * itemsize, uint8)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _rebuild_storage, plain_fields(self._raw, operator.index(protocol))


@op(sees_signs=True)
def _fields(tensor: Tensor) -> tuple[Any, ...]:
    spec, storage, signs = tensor._spec, tensor._storage, tensor._signs
    if storage.value.nbytes <= _ALWAYS_WHOLE_BYTES:
        return *_whole(tensor), *((signs, None, None) if signs else ())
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
        return _Span(tensor), spec.dtype._name, spec.shape, spec.strides, -spec.low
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
    return _rebuild_tensor, (FORMAT, type(self), *_fields(self)), self.__getstate__()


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
    return restore_state(as_subclass(self, type(self)), self.__getstate__())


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
    twin = memo[id(self)] = as_subclass(over(cell, self._spec, self._offset), type(self))
    twin._signs = self._signs
    return restore_state(twin, copy.deepcopy(self.__getstate__(), memo))
