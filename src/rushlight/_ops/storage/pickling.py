"""How `pickle` and `copy` take a tensor apart and put it together.

A tensor is its whole storage and a layout, so tensors that are pickled together still alias.
"""

from __future__ import annotations

from typing import Any

from ..._core import dtypes
from ..._graph import Tensor, over
from ..._graph.base import TensorBase
from ..creation.classic import Subclass, as_subclass
from ..creation.fills import strided_spec
from .rebinding import check_start
from .storages import UntypedStorage, untyped

FORMAT = 1


def _rebuild_tensor(version: int, cls: type[Subclass], *fields: Any) -> Subclass:
    """Unpickle a tensor. Pickles name this as `rushlight._rebuild_tensor`, for good."""
    if version != FORMAT:
        raise RuntimeError(
            f"this tensor was pickled in format {version}, but this release reads only {FORMAT}"
        )
    storage: UntypedStorage
    storage, dtype, shape, strides, offset = fields
    spec = strided_spec(dtypes.named(dtype), shape, strides)
    check_start(spec, offset)
    if spec.numel and (offset + spec.high) * spec.dtype.itemsize > storage.nbytes():
        raise RuntimeError(f"a pickled {spec} reaches past its {storage.nbytes()} bytes of storage")
    return as_subclass(over(storage._storage, spec, offset), cls)


_rebuild_tensor.__module__ = "rushlight"


def reduce_tensor(self: Tensor) -> tuple[Any, ...]:
    """Take the tensor apart for `pickle` and `copy`.

    >>> import pickle
    >>> pickle.loads(pickle.dumps(rushlight.arange(3)))
    tensor([0, 1, 2])
    """
    spec = self._spec
    fields = untyped(self._storage), spec.dtype._name, spec.shape, spec.strides, self._offset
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
