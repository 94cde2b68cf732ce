"""Control over when and how work runs."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, overload

from .._core.settings import MAX_THREADS, counters, settings
from .._dispatch import op
from .._lazy.explanation import describe
from .._lazy.fusing import BlockExit, close_block, open_block
from .._prims import Tensor, make_ready, storage_of

__all__ = ["capture", "evaluate", "explain", "fuse", "get_num_threads", "set_num_threads", "stats"]

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


@op(mixes_devices=True)
def evaluate(*tensors: Tensor) -> None:
    """Run what is pending for these tensors. Only timing ever needs this.

    >>> y = rushlight.ones(100_000) * 2
    >>> rushlight.evaluate(y)
    >>> rushlight.explain(y)
    'nothing is pending'
    """
    make_ready(*tensors)


@op
def explain(tensor: Tensor) -> str:
    """Return the kernels that reading a tensor would run, and why each one ends. Nothing runs.

    A notebook that displays this string also draws the graph, with a box around each kernel.

    >>> x = rushlight.ones(100_000)
    >>> rushlight.evaluate(x)
    >>> print(rushlight.explain((x * 2).exp()))
    kernel 1 of 1: mul, exp -> float32[100000]
      moves 800,000 bytes; tasks: ...
      ends at exp -> float32[100000]: its value is needed
    """
    return describe(storage_of(tensor).value)


@op
def _nothing() -> None:
    """Run what is due, as the end of every op does."""


def _leave(*error: object) -> None:
    close_block()
    _nothing()


class _FuseBlock:
    """A context manager and decorator that can be entered again, from any thread."""

    __exit__ = BlockExit(_leave)

    def __enter__(self) -> None:
        open_block()

    def __call__(self, function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
        @functools.wraps(function)
        def fused(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Returned:
            with self:
                return function(*args, **kwargs)

        return fused


@overload
def fuse() -> _FuseBlock: ...
@overload
def fuse(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]: ...
def fuse(function: Any = None) -> Any:
    """Promise that outside code leaves shared memory alone, so that ops on it fuse too.

    Use it as `with fuse():`, `@fuse` or `@fuse()`. The work has run when the block ends.

    >>> array = numpy.ones(100_000, "float32")
    >>> with rushlight.fuse():
    ...     _ = rushlight.from_numpy(array).mul_(2).add_(1)  # One kernel.
    >>> float(array[0])
    3.0
    """
    return _FuseBlock() if function is None else _FuseBlock()(function)


def capture(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Return the function itself. Every op and every chain already replays what it has done before.

    >>> rushlight.capture(lambda x: x * 2)(rushlight.ones(2))
    tensor([2., 2.])
    """
    return function


def stats() -> dict[str, int]:
    """Return this process's counters.

    `bytes_allocated` adds up the buffers handed out, pooled ones too. `peak_bytes` is the most that
    was in use at once, in buffers of 64 KB or more.

    >>> sorted(rushlight.stats())
    ['bytes_allocated', 'kernels_compiled', 'kernels_run', 'peak_bytes']
    """
    return {name: getattr(counters, name) for name in counters.__slots__}


def get_num_threads() -> int:
    """Return how many threads a kernel may use.

    >>> rushlight.get_num_threads() >= 1
    True
    """
    return settings.threads


@op
def set_num_threads(threads: int) -> None:
    """Set how many threads a kernel may use. Results do not depend on it.

    >>> rushlight.set_num_threads(rushlight.get_num_threads())
    """
    if operator.index(threads) < 1:
        raise RuntimeError(f"the number of threads must be positive, not {threads}")
    settings.threads = min(operator.index(threads), MAX_THREADS)
