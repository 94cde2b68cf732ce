"""Keeps Rushlight within a Dask worker's share of the cores and of the memory."""

from __future__ import annotations

import os
import sys
import weakref
from typing import Any

from .._backends.cpu.memory import buffer_pool
from .._core.extras import require
from .._core.settings import settings
from .._ops.storage.hosting import hosting

_IDLE_SHARE = 0.1  # Of the memory limit. Dask starts to spill at 0.6, and pauses at 0.8.
_TRIM_MILLISECONDS = 100  # As often as Dask looks at the memory.

_CORES = settings.threads
_adapted: weakref.WeakSet[Any] = weakref.WeakSet()


def _instances(module: str, name: str) -> list[Any]:
    """Return the objects of one of Dask's classes in this process, without importing it."""
    return list(getattr(getattr(sys.modules.get(module), name, None), "_instances", ()))


def _set_threads(count: int, *, replacing: int) -> None:
    """Change the thread count, unless the user has chosen one."""
    if settings.threads == replacing and not os.environ.get("RUSHLIGHT_NUM_THREADS", "").strip():
        settings.threads = count


async def _take_share_of_cores(worker: Any) -> None:
    """Let a kernel use all of the worker's threads. One that finds them taken runs alone."""
    host_of = require("distributed.comm", "dask").get_address_host
    threads = await worker.scheduler.ncores() | {worker.address: worker.state.nthreads}
    nearby = sum(n for address, n in threads.items() if host_of(address) == host_of(worker.address))
    _set_threads(max(worker.state.nthreads * min(_CORES, nearby) // nearby, 1), replacing=1)


def _trim_pool(worker: Any) -> None:
    """Free idle buffers. Only an allocation would otherwise, and a paused worker makes none."""
    buffer_pool.trim(0 if worker.status.name == "paused" else buffer_pool.most_idle_bytes)


def _watch_memory(worker: Any) -> None:
    repeat = require("tornado.ioloop", "dask").PeriodicCallback
    callback = repeat(lambda: _trim_pool(worker), _TRIM_MILLISECONDS)
    worker.periodic_callbacks["rushlight"] = callback  # So that it stops with the worker.
    callback.start()


def _adapt_to(worker: Any) -> None:
    if limit := worker.memory_manager.memory_limit:
        buffer_pool.most_idle_bytes = min(buffer_pool.most_idle_bytes, int(limit * _IDLE_SHARE))
        worker.loop.add_callback(_watch_memory, worker)
    if _instances("distributed.scheduler", "Scheduler"):  # This is the user's own process.
        return
    hosting.copies_buffers = True
    _set_threads(1, replacing=_CORES)
    if worker.state.nthreads > 1:
        worker.loop.add_callback(_take_share_of_cores, worker)


def adapt_to_workers() -> None:
    """Fit in with each worker that has started in this process. Usually there is none."""
    for worker in _instances("distributed.worker", "Worker"):
        if worker not in _adapted and worker.status.name in ("running", "paused"):
            _adapted.add(worker)
            _adapt_to(worker)


def watch_for_workers() -> None:
    # A spawned worker imports the user's script, and so this package, before it exists.
    processes = sys.modules.get("multiprocessing")
    if processes and processes.current_process().name.startswith("Dask Worker process"):
        _set_threads(1, replacing=_CORES)
    hosting.watchers.append(adapt_to_workers)
    adapt_to_workers()
