"""Datasets, and the ways to join and split them."""

from __future__ import annotations

import bisect
import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, Generic, TypeVar

from .._ops.random import Generator, default_generator, randperm
from .._prims import warn
from .._tensor import Tensor

Sample = TypeVar("Sample", covariant=True)


class Dataset(Generic[Sample]):
    """Samples that are looked up by key. Any object that can be indexed will do as well.

    A subclass defines `__getitem__`, usually `__len__`, and perhaps `__getitems__`, which takes a
    batch's list of keys and returns its list of samples.

    >>> class Squares(rushlight.utils.data.Dataset):
    ...     def __len__(self): return 3
    ...     def __getitem__(self, index): return index**2
    >>> (Squares() + Squares())[5]
    4
    """

    def __getitem__(self, index: Any) -> Sample:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __add__(self, other: Any) -> Dataset[Any]:
        return ConcatDataset([self, other])


class IterableDataset(Dataset[Sample], Iterable[Sample]):
    """A stream of samples. Each worker iterates its own copy, which `get_worker_info` can shard.

    >>> class Digits(rushlight.utils.data.IterableDataset):
    ...     def __iter__(self): return iter(range(3))
    >>> list(rushlight.utils.data.DataLoader(Digits(), batch_size=2))
    [tensor([0, 1]), tensor([2])]
    """

    def __add__(self, other: Any) -> Dataset[Any]:
        return ChainDataset([self, other])


def samples_at(dataset: Any, indices: Any) -> Any:
    """Return a batch's samples, in one call if the dataset offers that."""
    fetch = getattr(dataset, "__getitems__", None)
    return fetch(indices) if fetch else [dataset[index] for index in indices]


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Tuples of the rows of some tensors, which have the same number of them.

    >>> rushlight.utils.data.TensorDataset(rushlight.eye(2), rushlight.arange(2))[1]
    (tensor([0., 1.]), tensor(1))
    """

    def __init__(self, *tensors: Tensor) -> None:
        rows = [tensor.size(0) for tensor in tensors]
        if len(set(rows)) > 1:
            raise AssertionError(f"TensorDataset: Size mismatch between tensors of {rows} rows")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def __len__(self) -> int:
        return self.tensors[0].shape[0]


class StackDataset(Dataset[Sample]):
    """Tuples, or with keywords dicts, of the samples of some datasets of one length.

    >>> rushlight.utils.data.StackDataset(word=["a", "b"], label=[0, 1])[1]
    {'word': 'b', 'label': 1}
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if bool(args) == bool(kwargs):
            raise ValueError("StackDataset: give one or more datasets, by position or else by name")
        self.datasets: tuple[Any, ...] | dict[str, Any] = args or kwargs
        lengths = [len(dataset) for dataset in self._parts()]
        if len(set(lengths)) > 1:
            raise ValueError(f"StackDataset: the datasets' lengths {lengths} must be equal")
        self._length = lengths[0]

    def _parts(self) -> Iterable[Any]:
        return self.datasets.values() if isinstance(self.datasets, dict) else self.datasets

    def _joined(self, samples: Iterable[Any]) -> Any:
        if isinstance(self.datasets, dict):
            return dict(zip(self.datasets, samples, strict=True))
        return tuple(samples)

    def __getitem__(self, index: Any) -> Any:
        return self._joined([dataset[index] for dataset in self._parts()])

    def __getitems__(self, indices: list[Any]) -> list[Any]:
        if type(self).__getitem__ is not StackDataset.__getitem__:
            return [self[index] for index in indices]
        columns = [samples_at(dataset, indices) for dataset in self._parts()]
        for column in columns:
            if len(column) != len(indices):
                raise ValueError(
                    f"StackDataset: a dataset gave {len(column)} samples for {len(indices)} indices"
                )
        return [self._joined(samples) for samples in zip(*columns, strict=True)]

    def __len__(self) -> int:
        return self._length


class ConcatDataset(Dataset[Sample]):
    """Some datasets, one after another.

    >>> rushlight.utils.data.ConcatDataset([[1, 2], [3]])[-1]
    3
    """

    def __init__(self, datasets: Iterable[Any]) -> None:
        super().__init__()
        self.datasets = list(datasets)
        if not self.datasets:
            raise AssertionError("ConcatDataset: there must be at least one dataset")
        if any(isinstance(dataset, IterableDataset) for dataset in self.datasets):
            raise AssertionError("ConcatDataset: an IterableDataset needs ChainDataset instead")
        self.cumulative_sizes = self.cumsum(self.datasets)

    @staticmethod
    def cumsum(sequence: Iterable[Any]) -> list[int]:
        """Return where each of some datasets would end."""
        return list(accumulate(map(len, sequence)))

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]

    def __getitem__(self, idx: int) -> Any:
        size = self.cumulative_sizes[-1]
        if not -size <= idx < size:
            error = ValueError if idx < 0 else IndexError  # As PyTorch has it.
            raise error(f"ConcatDataset: index {idx} is out of range for {size} samples")
        place = idx + size if idx < 0 else idx
        number = bisect.bisect(self.cumulative_sizes, place)
        return self.datasets[number][place - self.cumulative_sizes[number - 1] if number else place]


class ChainDataset(IterableDataset[Any]):
    """Some iterable datasets, one after another.

    >>> class Digits(rushlight.utils.data.IterableDataset):
    ...     def __iter__(self): return iter(range(2))
    >>> list(iter(rushlight.utils.data.ChainDataset([Digits(), Digits()])))
    [0, 1, 0, 1]
    """

    def __init__(self, datasets: Iterable[Any]) -> None:
        super().__init__()
        self.datasets = datasets

    def _parts(self) -> Iterator[Any]:
        for dataset in self.datasets:
            if not isinstance(dataset, IterableDataset):
                raise AssertionError(
                    f"ChainDataset: expected an IterableDataset, but got {type(dataset).__name__}"
                )
            yield dataset

    def __iter__(self) -> Iterator[Any]:
        for dataset in self._parts():
            yield from dataset

    def __len__(self) -> int:
        return sum(map(len, self._parts()))


class Subset(Dataset[Sample]):
    """The samples of a dataset at some indices.

    >>> list(rushlight.utils.data.Subset("abcd", [3, 0]))
    ['d', 'a']
    """

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: Any) -> Any:
        if isinstance(idx, list):
            return self.dataset[[self.indices[each] for each in idx]]
        return self.dataset[self.indices[idx]]

    def __getitems__(self, indices: list[int]) -> Any:
        kind = type(self)
        # A subclass's `__getitem__` must be heard. One that has both may be calling this for help.
        if kind.__getitem__ is not Subset.__getitem__ and kind.__getitems__ is Subset.__getitems__:
            return [self[index] for index in indices]
        return samples_at(self.dataset, [self.indices[index] for index in indices])

    def __len__(self) -> int:
        return len(self.indices)


def _lengths_of_fractions(fractions: Sequence[float], size: int) -> list[int]:
    if not all(0 <= fraction <= 1 for fraction in fractions):
        raise ValueError(f"random_split: the fractions {list(fractions)} must be from 0 to 1")
    lengths = [math.floor(size * fraction) for fraction in fractions]
    for spare in range(size - sum(lengths)):
        lengths[spare % len(lengths)] += 1
    for place, length in enumerate(lengths):
        if not length:
            warn(f"random_split: the split at index {place} is empty")
    return lengths


def random_split(
    dataset: Any, lengths: Sequence[Any], generator: Generator | None = default_generator
) -> list[Subset[Any]]:
    """Deal a dataset out at random into subsets of these lengths, or these fractions of it.

    Fractions round down, and the samples left over go to the first subsets.

    >>> [len(part) for part in rushlight.utils.data.random_split(range(11), [0.8, 0.2])]
    [9, 2]
    """
    size = len(dataset)
    if math.isclose(sum(lengths), 1):
        lengths = _lengths_of_fractions(lengths, size)
    if sum(lengths) != size or any(length < 0 for length in lengths):
        raise ValueError(
            f"random_split: {list(lengths)} must be lengths that add up to the dataset's {size}, "
            "or fractions that add up to 1"
        )
    ends = list(accumulate(map(operator.index, lengths)))
    order = randperm(size, generator=generator, device="cpu").tolist()
    return [Subset(dataset, order[a:b]) for a, b in zip([0, *ends], ends, strict=False)]
