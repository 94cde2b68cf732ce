"""The one entry of every public op."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Callable
from traceback import clear_frames
from typing import Any, TypeVar, overload

from .._core import sightings
from .._core.device import CPU, defaults
from .._core.settings import settings
from .._lazy import state, writes
from .._lazy.base import Storage, Tensor, TensorBase
from .._lazy.state import Context
from .._prims.elementwise import OperandError
from . import autocast, overrides, placement, signatures, signs
from .schema import Schema
from .tracer import Tracer
from .traces import Trace

Function = TypeVar("Function", bound=Callable[..., Any])

_OPAQUE, _ELSEWHERE = signatures.OPAQUE, signatures.ELSEWHERE
_SIGNED, _OVERRIDES = signatures.SIGNED, signatures.OVERRIDES
_CALLS_TO_TRACE = 3
_MOST_TRACES = 1 << 14
_HOST = (None, CPU, "cpu")
_NAMED_ERRORS = (RuntimeError, IndexError, ValueError, TypeError, OverflowError)
_NO_KEYWORDS: dict[str, Any] = {}
_UNTRACEABLE = Trace([], [], None, [])

_traces: dict[tuple[Any, ...], Trace] = {}
settings.listeners.append(_traces.clear)
_writers: dict[Storage, Context] = {}  # So that in-place ops on one storage take turns.

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_writers.clear)


class Entry:
    def __init__(self, schema: Schema) -> None:
        self.schema, self._body = schema, schema.body
        self._writes, self._is_factory = schema.writes, schema.is_factory
        self._aliases = schema.aliases
        self._untraced = _OPAQUE | _SIGNED | (signatures.INTEGERS if schema.integers_vary else 0)

    def as_function(self) -> Callable[..., Any]:
        def public(*args: Any, **kwargs: Any) -> Any:
            return self.call(public, args, kwargs)

        return public

    def as_operator(self, is_reflected: bool) -> Callable[[Any, Any], Any]:
        def method(tensor: Any, other: Any) -> Any:
            if is_reflected and not isinstance(tensor, TensorBase):
                raise TypeError(f"{self.schema.name}: expected a tensor, but got {tensor!r}")
            try:
                operands = (other, tensor) if is_reflected else (tensor, other)
                return self.call(method, operands, _NO_KEYWORDS)
            except OperandError:
                return NotImplemented

        return method

    def call(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """`function` is the public function, method or operator that was called."""
        context = state.current()
        key: list[Any] = [self]
        tensors: list[Any] = []
        traits = signatures.describe(args, key, tensors, context.device, 0)
        if kwargs:
            traits |= self._describe_keywords(context, kwargs, key, tensors)
        if context.is_inside_op:
            if traits & _ELSEWHERE or context.device.rank:
                result = placement.place(self.schema, self._run_placed, args, kwargs, False)
            else:
                result = self._run(context, traits, key, tensors, args, kwargs)
            is_view = self._aliases and isinstance(result, TensorBase)
            return signs.resolved(result) if is_view and result._signs else result
        if traits & _OVERRIDES or context.modes:
            takers = overrides.overriding((*args, *kwargs.values()))
            if overrides.has_mode() or (takers and not self.schema.takes_data):
                return overrides.hand_over(function, takers, args, kwargs)
        if self._is_factory and (not tensors or self.schema.takes_data):
            traits |= _ELSEWHERE if defaults.device is not CPU else 0
        target = tensors[0] if self._writes and tensors else None
        storage = None if target is None else target._storage
        try:
            context.is_inside_op = True
            if storage is not None and _writers.setdefault(storage, context) is not context:
                _wait_for_turn(storage, context)
            if traits & (_ELSEWHERE | _SIGNED | _OVERRIDES) or (
                context.autocast and self in context.autocast
            ):
                result = self._run_unusual(context, traits, args, kwargs)
            else:
                result = self._run(context, traits, key, tensors, args, kwargs)
            if context.has_work_due:
                writes.run_what_is_due(context)
            context.is_inside_op = False  # A tracer can raise as `finally` begins.
        except _NAMED_ERRORS as error:
            self.schema.name_error(error)
            raise
        except AttributeError as error:
            if (clearer := self.schema.not_a_tensor(error, [*args, *kwargs.values()])) is None:
                raise
            raise clearer from None
        except BaseException as error:
            # A kept traceback would hold the op's pending tensors, and so get them run.
            result = tensors = None  # type: ignore[assignment]
            clear_frames(error.__traceback__)
            raise
        finally:
            context.is_inside_op = False
            if storage is not None and _writers.get(storage) is context:
                del _writers[storage]
        return result

    def _describe_keywords(
        self, context: Context, kwargs: dict[str, Any], key: list[Any], tensors: list[Any]
    ) -> int:
        key.append(tuple(kwargs))
        traits = signatures.describe(kwargs.values(), key, tensors, context.device, 0)
        if self._is_factory and (kwargs.get("device") not in _HOST or kwargs.get("pin_memory")):
            traits |= _ELSEWHERE
        return traits

    def _run_unusual(
        self, context: Context, traits: int, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        schema = self.schema
        if traits & _OVERRIDES:
            run = functools.partial(self._run_unusual, context, traits & ~_OVERRIDES)
            return overrides.call_with_plain_classes(run, args, kwargs)
        if traits & _SIGNED and not schema.sees_signs:
            run = functools.partial(self._run_unusual, context, traits & ~_SIGNED)
            return signs.SignedCall(schema, args, kwargs).result(run)
        placed: Any = self._run_placed
        if self in context.autocast:
            placed = functools.partial(autocast.call, context.autocast[self], placed)
        if traits & _ELSEWHERE:
            return placement.place(schema, placed, args, kwargs, True)
        return placed(args, kwargs)

    def _run_placed(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        context = state.current()
        key: list[Any] = [self, context.device]
        tensors: list[Any] = []
        traits = signatures.describe(args, key, tensors, context.device, 0)
        if kwargs:
            traits |= self._describe_keywords(context, kwargs, key, tensors)
        return self._run(context, traits, key, tensors, args, kwargs)

    def _run(
        self,
        context: Context,
        traits: int,
        key: list[Any],
        tensors: list[Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        """Replay the trace for this signature, or else run the body, and perhaps trace it."""
        if not traits & self._untraced and context.interceptor is None:
            signature = tuple(key)
            trace = _traces.get(signature)
            if trace is None:
                if sightings.count(signature) >= _CALLS_TO_TRACE or not settings.warm_up:
                    return self._trace(context, signature, tensors, args, kwargs)
            elif trace is not _UNTRACEABLE:
                if not trace.twins or trace.suits(tensors):
                    return trace.replay(context.device, tensors)
                return self._trace(context, signature, tensors, args, kwargs)
        return self.schema.call_body(args, kwargs) if kwargs else self._body(*args)

    def _trace(
        self,
        context: Context,
        signature: tuple[Any, ...],
        tensors: list[Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        tracer = Tracer(context, tensors)
        try:
            context.interceptor = tracer
            result = self.schema.call_body(args, kwargs)
            context.interceptor = None  # As in `call`.
        finally:
            context.interceptor = None
        if len(_traces) >= _MOST_TRACES:
            _traces.clear()
        _traces[signature] = tracer.finish(result, self._writes) or _UNTRACEABLE
        return result


def _wait_for_turn(storage: Storage, context: Context) -> None:
    while (writer := _writers.setdefault(storage, context)) is not context:
        if not writer.is_inside_op and _writers.get(storage) is writer:  # It was interrupted.
            _writers.pop(storage, None)
        time.sleep(1e-4)


@overload
def op(function: Function, **schema: Any) -> Function: ...
@overload
def op(**schema: Any) -> Callable[[Function], Function]: ...
def op(function: Any = None, **schema: Any) -> Any:
    """Make a function a public op.

    The op accepts NumPy's keyword spellings, and puts its name in front of its errors. It runs on
    its tensors' device, or the one that `device=` names. If it declares `out`, the entry fills that
    from its result, which must then be a new tensor, or a tuple of them; the function itself never
    sees `out`. Its schema may say that it:

    - `writes`: changes its first argument, in its elements or, with `aliases`, in its view.
    - `updates`: may also write to the arguments that this string names.
    - `aliases`: may return views of its first argument, and otherwise only copies its elements.
    - `mixes_devices`: runs on its first argument's device, wherever the others are.
    - `sees_signs`: deals with conjugated and negated views itself.
    - `takes_data`: reads a tensor as it would a list, whatever its class and device.
    - `integers_vary`: gets new integers all through a loop, so a call with any is not traced.
    """
    if function is None:
        return functools.partial(op, **schema)
    entry = Entry(Schema(function, **schema))
    public = functools.update_wrapper(entry.as_function(), function)
    public._entry = entry  # type: ignore[attr-defined]
    return public


def operator(function: Any, is_reflected: bool = False) -> Callable[[Tensor, Any], Tensor]:
    """Derive a Python operator from an op. It leaves an unknown operand to that one's class."""
    method: Any = function._entry.as_operator(is_reflected)
    method._entry, method._is_reflected = function._entry, is_reflected
    method.__doc__ = f"See `{function.__name__}`."
    return method  # type: ignore[no-any-return]
