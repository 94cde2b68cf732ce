"""Makes the batch for some keys, in whichever process that is done."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from .._core.dtypes import int64
from .._ops.creation import tensor
from .._ops.indexing import index_select
from .._tensor import Tensor
from .collation import default_collate, default_collate_fn_map, is_ordinary
from .datasets import Subset, TensorDataset, samples_at
from .parcels import in_slot

Fetch = Callable[[Any], Any]

_USUAL_TABLE = dict(default_collate_fn_map)
_INTEGERS = frozenset({int, np.int32, np.int64})


class _DatasetKind:
    Map = 0
    Iterable = 1


@dataclass
class Recipe:
    """All that turns keys into a batch."""

    dataset: Any
    is_stream: bool
    is_batched: bool
    collate_fn: Callable[[Any], Any]
    drop_last: bool

    def start(self) -> Fetch:
        """Return the function for one pass. It raises `StopIteration` at the end of a stream."""
        dataset, collate = self.dataset, self.collate_fn
        if self.is_stream:
            return _Stream(self).fetch
        if not self.is_batched:
            return lambda key: collate(dataset[key])
        if collate is default_collate and default_collate_fn_map == _USUAL_TABLE:
            subsets, source = _unwrapped(dataset)
            if _is_only_tensors(source):
                return partial(_gathered, dataset, subsets, source)
        return lambda keys: collate(samples_at(dataset, keys))


class _Stream:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._samples = recipe, iter(recipe.dataset)

    def fetch(self, keys: Any) -> Any:
        recipe = self._recipe
        if not recipe.is_batched:
            return recipe.collate_fn(next(self._samples))
        # `islice` would call `__iter__` again, which restarts a dataset that is its own iterator.
        samples = list(islice(iter(self._samples.__next__, self), len(keys)))
        if len(samples) < len(keys):
            self._samples = iter(())
            if recipe.drop_last or not samples:
                raise StopIteration
        return recipe.collate_fn(samples)


def _behaves_as(dataset: Any, kind: Any) -> bool:
    """Say whether a dataset finds its samples with a class's own methods."""
    own = getattr(dataset, "__getitems__", None)
    return (
        isinstance(dataset, kind)
        and type(dataset).__getitem__ is kind.__getitem__
        and getattr(own, "__func__", own) is getattr(kind, "__getitems__", None)
    )


def _unwrapped(dataset: Any) -> tuple[list[Subset[Any]], Any]:
    subsets = []
    while _behaves_as(dataset, Subset):
        subsets.append(dataset)
        dataset = dataset.dataset
    return subsets, dataset


def _is_only_tensors(dataset: Any) -> bool:
    return _behaves_as(dataset, TensorDataset) and all(map(is_ordinary, dataset.tensors))


def _gathered(dataset: Any, subsets: list[Subset[Any]], source: TensorDataset, keys: Any) -> Any:
    """Return what collating the samples would, with one gather from each tensor."""
    keys = rows = keys if type(keys) is list else list(keys)
    for subset in subsets:
        indices: Any = subset.indices
        if type(indices) is Tensor and _are_positions(rows):
            rows = indices[rows].tolist()
        else:
            rows = [indices[row] for row in rows]
    if not _are_positions(rows):
        return default_collate(samples_at(dataset, keys))
    index = tensor(rows, dtype=int64, device="cpu")
    return [_rows_of(each, index) for each in source.tensors]


def _are_positions(keys: list[Any]) -> bool:
    return _INTEGERS.issuperset(map(type, keys)) and min(keys, default=-1) >= 0


def _rows_of(source: Tensor, index: Tensor) -> Tensor:
    shape = (*index.shape, *source.shape[1:])
    made = in_slot(source.dtype, shape, lambda out: index_select(source, 0, index, out=out))
    return index_select(source, 0, index) if made is None else made
