"""The loader: its arguments, and what follows from them."""

from __future__ import annotations

import itertools
import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.context import BaseContext
from typing import Any, Generic

from .._core.resources import usable_cores
from .._ops.random import Generator
from .._prims import warn
from .collation import default_collate, default_convert
from .datasets import IterableDataset, Sample
from .fetching import _DatasetKind
from .iterators import (
    _BaseDataLoaderIter,
    _MultiProcessingDataLoaderIter,
    _SingleProcessDataLoaderIter,
)
from .samplers import BatchSampler, RandomSampler, Sampler, SequentialSampler, count_batches

_FIXED = ("batch_size", "batch_sampler", "sampler", "drop_last", "dataset", "persistent_workers")


class _InfiniteConstantSampler(Sampler[None]):
    """The sampler of a stream, which has no keys."""

    def __iter__(self) -> Iterator[None]:
        return itertools.repeat(None)


def _refuse(reason: str, **is_given: object) -> None:
    if names := [name for name in is_given if is_given[name]]:
        raise ValueError(f"DataLoader: {' and '.join(names)} {reason}")


class DataLoader(Generic[Sample]):
    """Iterates a dataset in batches, which `num_workers` processes may prepare ahead.

    - `batch_size`, `shuffle` or `sampler`, and `drop_last` choose each batch's keys, unless a
      `batch_sampler` does. With `batch_size=None`, the samples come one at a time.
    - `collate_fn` makes a batch of a list of samples, and `pin_memory` readies it for a GPU.
    - `generator` gives the shuffled order and the workers' seeds.
    - Each worker calls `worker_init_fn` with its id once it is seeded, and keeps `prefetch_factor`
      batches ahead. `persistent_workers` last from pass to pass.
    - `timeout` limits the seconds to wait for a batch. Without `in_order`, batches come as they
      are ready.

    >>> dataset = rushlight.utils.data.TensorDataset(rushlight.arange(5))
    >>> [batch for (batch,) in rushlight.utils.data.DataLoader(dataset, batch_size=2)]
    [tensor([0, 1]), tensor([2, 3]), tensor([4])]
    """

    __initialized = False

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        multiprocessing_context: BaseContext | str | None = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        _refuse(
            "must not be negative",
            num_workers=num_workers < 0,
            timeout=timeout < 0,
            prefetch_factor=(prefetch_factor or 0) < 0,
        )
        if not num_workers:
            _refuse(
                "can be used only with num_workers > 0",
                prefetch_factor=prefetch_factor is not None,
                persistent_workers=persistent_workers,
            )
        elif prefetch_factor is None:
            prefetch_factor = 2
        self.dataset, self.num_workers, self.prefetch_factor = dataset, num_workers, prefetch_factor
        self.pin_memory, self.pin_memory_device = pin_memory, pin_memory_device
        self.timeout, self.worker_init_fn, self.in_order = timeout, worker_init_fn, in_order
        self.generator, self.persistent_workers = generator, persistent_workers
        self.multiprocessing_context = multiprocessing_context

        is_stream = isinstance(dataset, IterableDataset)
        self._dataset_kind = _DatasetKind.Iterable if is_stream else _DatasetKind.Map
        ordering = {"shuffle": shuffle, "sampler": sampler is not None}
        if is_stream:
            reason = "cannot be used with an IterableDataset, which has its own order"
            _refuse(reason, **ordering, batch_sampler=batch_sampler is not None)
        if sampler is not None:
            _refuse("is mutually exclusive with sampler", shuffle=shuffle)
        if batch_sampler is not None:
            reason = "cannot be used with batch_sampler; they are mutually exclusive"
            _refuse(reason, **ordering, batch_size=batch_size != 1, drop_last=drop_last)
            batch_size, drop_last = None, False
        elif batch_size is None:
            _refuse("is mutually exclusive with batch_size=None", drop_last=drop_last)

        if is_stream:
            sampler = _InfiniteConstantSampler()
        elif shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        elif sampler is None:
            sampler = SequentialSampler(dataset)
        if batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.batch_size, self.drop_last = batch_size, drop_last
        self.sampler, self.batch_sampler = sampler, batch_sampler
        if collate_fn is None:
            collate_fn = default_collate if self._auto_collation else default_convert
        self.collate_fn = collate_fn
        self._IterableDataset_len_called: int | None = None
        self._iterator: Any = None
        self.__initialized = True
        self.check_worker_number_rationality()

    @property
    def multiprocessing_context(self) -> BaseContext | None:
        """How the workers start, if not in the default way. It can be set to a method's name.

        >>> loader = rushlight.utils.data.DataLoader([], num_workers=1)
        >>> loader.multiprocessing_context = "spawn"
        >>> loader.multiprocessing_context.get_start_method()
        'spawn'
        """
        return self.__multiprocessing_context

    @multiprocessing_context.setter
    def multiprocessing_context(self, context: BaseContext | str | None) -> None:
        if not self.num_workers:
            _refuse("can be used only with num_workers > 0", multiprocessing_context=context)
        if isinstance(context, str):
            if context not in (methods := multiprocessing.get_all_start_methods()):
                raise ValueError(
                    f"DataLoader: multiprocessing_context is {context!r}, but must be in {methods}"
                )
            context = multiprocessing.get_context(context)
        if not isinstance(context, BaseContext | None):
            raise TypeError(
                "DataLoader: multiprocessing_context must be a context or the name of a start "
                f"method, not {context!r}"
            )
        self.__multiprocessing_context = context

    def __setattr__(self, attr: str, val: Any) -> None:
        if self.__initialized and attr in _FIXED:
            raise ValueError(
                f"{attr} attribute should not be set after {type(self).__name__} is initialized"
            )
        super().__setattr__(attr, val)

    @property
    def _auto_collation(self) -> bool:
        return self.batch_sampler is not None

    @property
    def _index_sampler(self) -> Any:
        return self.batch_sampler if self._auto_collation else self.sampler

    def _get_iterator(self) -> _BaseDataLoaderIter:
        if self.num_workers:
            return _MultiProcessingDataLoaderIter(self)
        return _SingleProcessDataLoaderIter(self)

    def __iter__(self) -> _BaseDataLoaderIter:
        if not (self.persistent_workers and self.num_workers):
            return self._get_iterator()
        if self._iterator is None or self._iterator._has_lost_workers():
            self._iterator = self._get_iterator()
        else:
            self._iterator._reset(self)
        return self._iterator  # type: ignore[no-any-return]

    def __len__(self) -> int:
        if self._dataset_kind == _DatasetKind.Map:
            return len(self._index_sampler)
        length = self._IterableDataset_len_called = len(self.dataset)
        return count_batches(length, self.batch_size or 1, self.drop_last)

    def check_worker_number_rationality(self) -> None:
        """Warn if there are more workers than this process has cores.

        >>> rushlight.utils.data.DataLoader([], num_workers=1).check_worker_number_rationality()
        """
        if self.num_workers and self.num_workers > (cores := usable_cores()):
            warn(
                f"This DataLoader will create {self.num_workers} worker processes, which may be "
                f"slow on {cores} cores"
            )
