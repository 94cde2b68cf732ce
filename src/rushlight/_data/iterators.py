"""One pass over a loader. The classes and their attributes have the names that libraries use."""

from __future__ import annotations

import math
import multiprocessing
import time
from collections import deque
from multiprocessing.process import BaseProcess
from multiprocessing.util import Finalize
from typing import TYPE_CHECKING, Any, NoReturn, Self

from .._controls.cuda import devices
from .._prims import warn
from .._processes.ctrl_c import holding_ctrl_c
from .collation import pin_memory
from .crew import Crew, Member
from .failures import Failure
from .fetching import Recipe, _DatasetKind
from .samplers import draw_seed

if TYPE_CHECKING:
    from .loader import DataLoader

_END = object()


class _BaseDataLoaderIter:
    def __init__(self, loader: DataLoader[Any]) -> None:
        self._dataset, self._index_sampler = loader.dataset, loader._index_sampler
        self._num_workers, self._timeout = loader.num_workers, loader.timeout
        self._recipe = Recipe(
            loader.dataset,
            loader._dataset_kind == _DatasetKind.Iterable,
            loader._auto_collation,
            loader.collate_fn,
            loader.drop_last,
        )
        self._pin_memory = loader.pin_memory and devices.is_available()
        if loader.pin_memory and not self._pin_memory:
            warn("DataLoader: pin_memory is True, but there is no GPU, so nothing will be pinned")
        self._rewind(loader)
        self._base_seed = draw_seed(loader.generator)

    def _rewind(self, loader: DataLoader[Any]) -> None:
        self._sampler_iter = iter(self._index_sampler)
        self._num_yielded = 0
        self._IterableDataset_len_called = loader._IterableDataset_len_called

    def _next_index(self) -> Any:
        return next(self._sampler_iter)

    def _next_data(self) -> Any:
        raise NotImplementedError

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        batch = self._next_data()
        self._num_yielded += 1
        promised = self._IterableDataset_len_called
        if promised is not None and self._num_yielded == promised + 1:
            warn(
                f"DataLoader: the IterableDataset's length is {promised}, but it has given more"
                + "; each worker iterates the whole of it unless it is sharded"
                * (self._num_workers > 1)
            )
        return pin_memory(batch) if self._pin_memory else batch

    def __len__(self) -> int:
        return len(self._index_sampler)

    def __getstate__(self) -> NoReturn:
        raise NotImplementedError("a DataLoader's iterator cannot be pickled")


class _SingleProcessDataLoaderIter(_BaseDataLoaderIter):
    def __init__(self, loader: DataLoader[Any]) -> None:
        if loader.timeout:
            raise AssertionError("DataLoader: a timeout needs num_workers > 0")
        super().__init__(loader)
        self._fetch = self._recipe.start()

    def _next_data(self) -> Any:
        return self._fetch(self._next_index())


class _MultiProcessingDataLoaderIter(_BaseDataLoaderIter):
    """A worker gets its next task when one of its batches is taken, so they keep taking turns."""

    def __init__(self, loader: DataLoader[Any]) -> None:
        if not loader.prefetch_factor:
            raise AssertionError("DataLoader: with workers, prefetch_factor must be positive")
        super().__init__(loader)
        self._prefetch_factor, self._in_order = loader.prefetch_factor, loader.in_order
        self._persistent_workers = loader.persistent_workers
        self._turns: deque[Member] = deque()  # Who has each task, the oldest first.
        self._epoch = 0
        self._crew = Crew()
        # It also runs when this is collected, and before `multiprocessing` ends its children.
        with holding_ctrl_c():  # A finalizer that is half made fails when it is called.
            self._dismiss = Finalize(self, self._crew.dismiss, exitpriority=10)
        context = loader.multiprocessing_context or multiprocessing.get_context()
        try:
            self._crew.start(
                context, self._num_workers, self._recipe, loader.worker_init_fn, self._base_seed
            )
            self._prefetch()
        except BaseException:
            self._abort()
            raise

    @property
    def _workers(self) -> list[BaseProcess]:
        return self._crew.processes

    def _shutdown_workers(self) -> None:
        self._dismiss()

    def _abort(self) -> None:
        self._crew.is_stuck = True
        self._dismiss()

    def _has_lost_workers(self) -> bool:
        """Say whether they were dismissed, or left at Ctrl-C. Any other death is to be reported."""
        return not self._workers or any(each.exitcode == 0 for each in self._workers)

    def _reset(self, loader: DataLoader[Any], first_iter: bool = False) -> None:
        """Start another pass with the same workers."""
        try:
            self._rewind(loader)
            self._epoch += 1
            self._turns.clear()
            for member in self._crew.members:
                member.forget_tasks()
            self._prefetch()
        except BaseException:
            self._abort()
            raise

    def _prefetch(self) -> None:
        for member in self._crew.members * self._prefetch_factor:
            self._assign(member)

    def _assign(self, member: Member) -> None:
        if (keys := next(self._sampler_iter, _END)) is not _END:
            member.assign(self._epoch, keys)
            self._turns.append(member)

    def _next_in_turn(self, deadline: float) -> Member | None:
        while True:
            for member in self._turns if not self._in_order else [self._turns[0]]:
                if member.replies:
                    return member
            if not self._crew.listen(deadline):
                return None

    def _next_data(self) -> Any:
        deadline = time.monotonic() + (self._timeout or math.inf)
        while self._turns:
            if not self._crew.members:
                raise RuntimeError("DataLoader: this iterator's workers have gone; make a new one")
            try:
                if (member := self._next_in_turn(deadline)) is None:
                    break
                reply, segments = member.replies.popleft()
                if reply is not None:
                    self._assign(member)
                self._turns.remove(member)
            except BaseException:  # Half of a message may have gone either way.
                self._abort()
                raise
            self._crew.is_stuck = False
            if isinstance(reply, Failure):
                raise reply.exception()
            if reply is not None:
                return member.inbox.unpack(reply, segments)
        if self._turns:
            self._crew.is_stuck = True
            raise RuntimeError(f"DataLoader timed out after {self._timeout} seconds")
        if not self._persistent_workers:
            self._shutdown_workers()
        raise StopIteration
