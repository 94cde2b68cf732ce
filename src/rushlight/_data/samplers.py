"""Samplers: the orders in which a loader visits a dataset."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import cycle, islice
from typing import Any, Generic, TypeVar

from .._core.dtypes import float64, int64
from .._ops.creation import as_tensor, empty
from .._ops.random import Generator, multinomial, randint, randperm

Key = TypeVar("Key", covariant=True)

_DRAWS_AT_ONCE = 4096  # Programs ask for 10**100 samples, to mean no end.


def draw_seed(generator: Generator | None) -> int:
    return int(empty((), dtype=int64, device="cpu").random_(generator=generator))


def _shuffled(count: int, generator: Generator | None) -> list[int]:
    return randperm(count, generator=generator, device="cpu").tolist()  # type: ignore[no-any-return]


def _check_count(name: str, count: object) -> None:
    if not isinstance(count, int) or isinstance(count, bool) or count < 1:
        raise ValueError(f"{name} should be a positive integer, but is {count!r}")


def _check_flag(name: str, flag: object, error: type[Exception] = ValueError) -> None:
    if not isinstance(flag, bool):
        raise error(f"{name} should be True or False, but is {flag!r}")


class Sampler(Generic[Key]):
    """The keys of one pass over a dataset. Any iterable will do as well.

    A subclass defines `__iter__`, and `__len__` if its loader is to have a length.

    >>> class Backwards(rushlight.utils.data.Sampler):
    ...     def __iter__(self): return iter([2, 1, 0])
    >>> next(iter(rushlight.utils.data.DataLoader("abc", 3, sampler=Backwards())))
    ['c', 'b', 'a']
    """

    def __iter__(self) -> Iterator[Key]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


class SequentialSampler(Sampler[int]):
    """Every index, in order.

    >>> list(rushlight.utils.data.SequentialSampler("abc"))
    [0, 1, 2]
    """

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Indices at random. Without replacement, each comes once before any comes again.

    >>> sorted(rushlight.utils.data.RandomSampler("ab", num_samples=4))
    [0, 0, 1, 1]
    """

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self.replacement = data_source, replacement
        self._num_samples, self.generator = num_samples, generator
        _check_flag("replacement", replacement, TypeError)
        _check_count("num_samples", self.num_samples)

    @property
    def num_samples(self) -> int:
        """How many indices a pass has. By default that follows the dataset's length.

        >>> rushlight.utils.data.RandomSampler("abc").num_samples
        3
        """
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size, left, generator = len(self.data_source), self.num_samples, self.generator
        if generator is None:
            generator = Generator().manual_seed(draw_seed(None))
        if left and not size:
            raise ValueError(f"RandomSampler: cannot draw {left} samples from an empty dataset")
        while left:
            if self.replacement:
                shape = (min(left, _DRAWS_AT_ONCE),)
                drawn = randint(size, shape, generator=generator, device="cpu").tolist()
            else:
                drawn = _shuffled(size, generator)
                del drawn[min(left, size) :]
            left -= len(drawn)
            yield from drawn

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """Some given indices, shuffled.

    >>> sorted(rushlight.utils.data.SubsetRandomSampler([7, 3]))
    [3, 7]
    """

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        for place in _shuffled(len(self.indices), self.generator):
            yield self.indices[place]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """Indices at random, each as likely as its weight.

    >>> list(rushlight.utils.data.WeightedRandomSampler([0, 5, 0], 3))
    [1, 1, 1]
    """

    def __init__(
        self,
        weights: Sequence[float],
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        _check_count("num_samples", num_samples)
        _check_flag("replacement", replacement)
        self.weights = as_tensor(weights, dtype=float64)
        if self.weights.ndim != 1:
            raise ValueError(f"weights should be 1-d, but have shape {list(self.weights.shape)}")
        self.num_samples, self.replacement, self.generator = num_samples, replacement, generator

    def __iter__(self) -> Iterator[int]:
        count, generator = self.num_samples, self.generator
        yield from multinomial(self.weights, count, self.replacement, generator=generator).tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Another sampler's keys, in lists.

    >>> list(rushlight.utils.data.BatchSampler(range(5), 2, drop_last=False))
    [[0, 1], [2, 3], [4]]
    """

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        _check_count("batch_size", batch_size)
        _check_flag("drop_last", drop_last)
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        keys = iter(self.sampler)
        while batch := list(islice(keys, self.batch_size)):
            if self.drop_last and len(batch) < self.batch_size:
                return
            yield batch

    def __len__(self) -> int:
        return count_batches(len(self.sampler), self.batch_size, self.drop_last)  # type: ignore[arg-type]


def count_batches(samples: int, batch_size: int, drop_last: bool) -> int:
    return samples // batch_size if drop_last else -(-samples // batch_size)


class DistributedSampler(Sampler[Key]):
    """The share of a dataset for process `rank` of `num_replicas`, which all use one `seed`.

    Those two default to the process group's. The shares are made equal by repeating samples or,
    with `drop_last`, by leaving some out.

    >>> list(rushlight.utils.data.DistributedSampler(range(5), 2, 1, shuffle=False))
    [1, 3, 0]
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        if num_replicas is None or rank is None:
            from .._distributed.groups import get_rank, get_world_size

            num_replicas = get_world_size() if num_replicas is None else num_replicas
            rank = get_rank() if rank is None else rank
        if not 0 <= rank < num_replicas:
            raise ValueError(
                f"DistributedSampler: rank is {rank}, but must be from 0 to {num_replicas - 1}"
            )
        self.dataset, self.num_replicas, self.rank = dataset, num_replicas, rank
        self.shuffle, self.seed, self.drop_last, self.epoch = shuffle, seed, drop_last, 0
        self.num_samples = count_batches(len(dataset), num_replicas, drop_last)
        self.total_size = self.num_samples * num_replicas

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next passes. Without this, every epoch has the same one.

        >>> sampler = rushlight.utils.data.DistributedSampler(range(100), 2, 0)
        >>> first = list(sampler)
        >>> sampler.set_epoch(1)
        >>> list(sampler) == first
        False
        """
        self.epoch = epoch

    def __iter__(self) -> Iterator[Any]:
        order: Sequence[int] = range(len(self.dataset))
        if self.shuffle:
            order = _shuffled(len(order), Generator().manual_seed(self.seed + self.epoch))
        return iter(list(islice(cycle(order), self.rank, self.total_size, self.num_replicas)))

    def __len__(self) -> int:
        return self.num_samples
