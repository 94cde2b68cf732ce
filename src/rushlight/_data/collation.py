"""Turns a list of samples into a batch, through any nesting of containers."""

from __future__ import annotations

import contextlib
import copy
import re
from collections.abc import Callable, Mapping, MutableMapping, MutableSequence, Sequence
from typing import Any

import numpy as np

from .._core.dtypes import float64
from .._ops.creation import as_tensor, strided, tensor
from .._ops.shaping import stack
from .._tensor import Tensor
from .parcels import in_slot

Table = dict[Any, Callable[..., Any]]

default_collate_err_msg_format = (
    "default_collate: batch must contain tensors, numpy arrays, numbers, dicts or lists; found {}"
)
np_str_obj_array_pattern = re.compile("[SaUO]")  # Finds the types that no tensor has.

_SMALLEST_COPIED_ALONE = 8 << 10  # A call for each smaller sample costs more than a second copy.


def _is_named_tuple(thing: object) -> bool:
    return isinstance(thing, tuple) and hasattr(thing, "_fields")


def _mapping_like(model: Any, items: dict[Any, Any]) -> Any:
    """Return a mapping of the same class, with its attributes, or a dict if there is no way to."""
    if type(model) is not dict:
        with contextlib.suppress(TypeError):
            if not isinstance(model, MutableMapping):
                return type(model)(items)
            twin = copy.copy(model)
            twin.update(items)
            return twin
    return items


def _sequence_like(model: Any, items: list[Any]) -> Any:
    """Do the same for a sequence. An ordinary tuple becomes a list."""
    if _is_named_tuple(model):
        return type(model)(*items)
    if type(model) is not list and not isinstance(model, tuple):
        with contextlib.suppress(TypeError):
            if not isinstance(model, MutableSequence):
                return type(model)(items)
            twin = copy.copy(model)
            for place, item in enumerate(items):
                twin[place] = item
            return twin
    return items


def collate(batch: Any, *, collate_fn_map: Table | None = None) -> Any:
    """Collate with the table's function for the samples' class, or else for the first base there.

    Containers that it does not list are collated member by member.
    """
    first = batch[0]
    if collate_fn_map:
        function = collate_fn_map.get(type(first)) or next(
            (each for kind, each in collate_fn_map.items() if isinstance(first, kind)), None
        )
        if function is not None:
            return function(batch, collate_fn_map=collate_fn_map)
    if isinstance(first, Mapping):
        members = {
            key: collate([sample[key] for sample in batch], collate_fn_map=collate_fn_map)
            for key in first
        }
        return _mapping_like(first, members)
    if not isinstance(first, Sequence) or isinstance(first, str):
        raise TypeError(default_collate_err_msg_format.format(type(first)))
    if len(lengths := set(map(len, batch))) > 1:
        raise RuntimeError(
            "default_collate: each element in list of batch should be of equal size, but their "
            f"lengths are {sorted(lengths)}"
        )
    columns = zip(*batch, strict=True)
    return _sequence_like(first, [collate(each, collate_fn_map=collate_fn_map) for each in columns])


def is_ordinary(sample: Any) -> bool:
    """Say whether a tensor is no more than its elements, on the host."""
    return (
        type(sample) is Tensor
        and sample.is_cpu
        and sample.layout is strided
        and not sample.requires_grad
    )


def collate_tensor_fn(batch: Any, *, collate_fn_map: Table | None = None) -> Tensor:
    def fill(out: Tensor) -> None:
        for row, sample in zip(out.unbind(), batch, strict=True):
            row.copy_(sample)

    first, made = batch[0], None
    if is_ordinary(first) and first.nbytes >= _SMALLEST_COPIED_ALONE:
        form = first.dtype, first.shape
        if all(is_ordinary(each) and (each.dtype, each.shape) == form for each in batch):
            made = in_slot(first.dtype, (len(batch), *first.shape), fill)
    return stack(batch) if made is None else made


def collate_numpy_array_fn(batch: Any, *, collate_fn_map: Table | None = None) -> Any:
    first = batch[0]
    if np_str_obj_array_pattern.search(first.dtype.str):
        raise TypeError(default_collate_err_msg_format.format(first.dtype))
    form = np.ndarray, first.dtype, first.shape
    if (
        first.nbytes < _SMALLEST_COPIED_ALONE
        and (collate_fn_map or {}).get(Tensor) is collate_tensor_fn
        and all(type(a) is np.ndarray and (type(a), a.dtype, a.shape) == form for a in batch)
    ):
        return tensor(np.array(batch))
    return collate([as_tensor(each) for each in batch], collate_fn_map=collate_fn_map)


def collate_numpy_scalar_fn(batch: Any, *, collate_fn_map: Table | None = None) -> Tensor:
    return tensor(np.array(batch) if len(set(map(type, batch))) == 1 else batch)


def collate_float_fn(batch: Any, *, collate_fn_map: Table | None = None) -> Tensor:
    return tensor(batch, dtype=float64)


def collate_int_fn(batch: Any, *, collate_fn_map: Table | None = None) -> Tensor:
    return tensor(batch)


def collate_str_fn(batch: Any, *, collate_fn_map: Table | None = None) -> Any:
    return batch


default_collate_fn_map: Table = {
    Tensor: collate_tensor_fn,
    np.ndarray: collate_numpy_array_fn,
    (np.bool_, np.number, np.object_): collate_numpy_scalar_fn,
    float: collate_float_fn,
    int: collate_int_fn,
    str: collate_str_fn,
    bytes: collate_str_fn,
}


def default_collate(batch: Any) -> Any:
    """Stack some samples' tensors, arrays and numbers along a new first dimension.

    Mappings and sequences keep their structure, except that a plain tuple becomes a list. Strings
    are left in a sequence. `_utils.collate.default_collate_fn_map` can be given more classes.

    >>> rushlight.utils.data.default_collate([{"x": 1, "name": "a"}, {"x": 2, "name": "b"}])
    {'x': tensor([1, 2]), 'name': ['a', 'b']}
    """
    return collate(batch, collate_fn_map=default_collate_fn_map)


def _with_members(data: Any, convert: Callable[[Any], Any]) -> Any:
    """Return a container with each member converted. Anything else is returned as it is."""
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: convert(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _sequence_like(data, [convert(each) for each in data])
    return data


def default_convert(data: Any) -> Any:
    """Turn the NumPy arrays and numbers in one sample into tensors.

    >>> rushlight.utils.data.default_convert((numpy.arange(2), 5))
    [tensor([0, 1]), 5]
    """
    if type(data) is np.ndarray or isinstance(data, np.generic):
        return data if np_str_obj_array_pattern.search(data.dtype.str) else as_tensor(data)
    return _with_members(data, default_convert)


def pin_memory(data: Any, device: Any = None) -> Any:
    """Pin the tensors in a batch, and whatever else has a `pin_memory` method."""
    if hasattr(data, "pin_memory"):
        return data.pin_memory()
    pinned = _with_members(data, pin_memory)
    return tuple(pinned) if isinstance(data, tuple) and not _is_named_tuple(data) else pinned
