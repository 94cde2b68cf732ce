"""`checkpoint`, and the settings that override its options."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from .._lazy.state import current, warn
from .reentrant import CheckpointFunction
from .regions import Options, Region


class _Overrides(threading.local):
    early_stop: bool | None = None
    debug: bool | None = None


_overrides = _Overrides()


@contextmanager
def _overridden(name: str, value: bool | None) -> Iterator[None]:
    outer = getattr(_overrides, name)
    try:
        setattr(_overrides, name, value)
        yield
    finally:
        setattr(_overrides, name, outer)


def set_checkpoint_early_stop(enable: bool) -> Any:
    """Return a block whose checkpoints have this `early_stop`.

    >>> with rushlight.utils.checkpoint.set_checkpoint_early_stop(False):
    ...     pass
    """
    return _overridden("early_stop", enable)


def set_checkpoint_debug_enabled(enabled: bool | None) -> Any:
    """Return a block whose checkpoints have this `debug`, or with None, their own.

    >>> with rushlight.utils.checkpoint.set_checkpoint_debug_enabled(True):
    ...     pass
    """
    return _overridden("debug", enabled)


def noop_context_fn() -> tuple[Any, Any]:
    """Return two context managers that do nothing.

    >>> first, second = rushlight.utils.checkpoint.noop_context_fn()
    """
    return nullcontext(), nullcontext()


def _is_reentrant(use_reentrant: bool | None) -> bool:
    if use_reentrant is None:
        warn("checkpoint: use_reentrant should be passed explicitly. It is True; False is better.")
    return use_reentrant is None or use_reentrant


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    context_fn: Callable[[], tuple[Any, Any]] = noop_context_fn,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """Call a function, but keep only its arguments, and call it again in the backward pass.

    The second call has the same random numbers and autocast. Prefer `use_reentrant=False`, which
    suits every kind of backward pass, and alone takes keywords for the function and these:

    - `context_fn` returns a context manager for each of the two calls.
    - `determinism_check="none"` does not compare the shapes, types and devices of what they save.
    - `debug` shows the lines that saved them, if they differ.
    - `early_stop` ends the second call once it has saved everything.

    >>> x = rushlight.zeros((), requires_grad=True)
    >>> y = rushlight.utils.checkpoint.checkpoint(lambda x: x.sin().exp(), x, use_reentrant=False)
    >>> rushlight.autograd.grad(y, x)
    (tensor(1.),)
    """
    if _is_reentrant(use_reentrant):
        if kwargs:
            raise ValueError(f"Unexpected keyword arguments: {','.join(kwargs)}")
        if context_fn is not noop_context_fn or debug:
            raise ValueError("`context_fn` and `debug` are only supported when use_reentrant=False")
        return CheckpointFunction.apply(function, preserve_rng_state, *args)
    if determinism_check not in ("default", "none"):
        raise ValueError(
            f"determinism_check should be one of ['default', 'none'], but got {determinism_check}"
        )
    first_block, rerun_block = context_fn()
    context, function = current(), functools.partial(function, **kwargs)
    if context.is_inference or not context.is_grad_enabled:
        return function(*args)
    options = Options(
        preserve_rng_state,
        determinism_check == "default",
        early_stop if _overrides.early_stop is None else _overrides.early_stop,
        debug if _overrides.debug is None else _overrides.debug,
    )
    region = Region(function, args, rerun_block, options)
    with first_block:
        return region.run(args)


def _in_turn(functions: list[Callable[[Any], Any]], input: Any) -> Any:
    for function in functions:
        input = function(input)
    return input


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """Call some functions in turn, in so many segments. All but the last are checkpoints.

    >>> x = rushlight.zeros((), requires_grad=True)
    >>> y = rushlight.utils.checkpoint.checkpoint_sequential([rushlight.sin] * 4, 2, x, False)
    >>> rushlight.autograd.grad(y, x)
    (tensor(1.),)
    """
    if kwargs:
        raise ValueError(f"Unexpected keyword arguments: {','.join(kwargs)}")
    functions, is_reentrant = list(functions), _is_reentrant(use_reentrant)
    if not 0 < segments <= len(functions):
        raise ValueError(f"segments must be from 1 to {len(functions)}, but is {segments}")
    length = len(functions) // segments
    for start in range(0, length * (segments - 1), length):
        segment = functools.partial(_in_turn, functions[start : start + length])
        input = checkpoint(
            segment, input, use_reentrant=is_reentrant, preserve_rng_state=preserve_rng_state
        )
    return _in_turn(functions[length * (segments - 1) :], input)
