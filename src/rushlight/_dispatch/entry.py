"""The one entry of every public op."""

from __future__ import annotations

import functools
from collections.abc import Callable
from traceback import clear_frames
from typing import Any, TypeVar, overload

from .._batching import batcher as batching
from .._core import sightings
from .._core.device import CPU, defaults
from .._core.settings import settings
from .._history import attaching, edges
from .._history.programs import NO_HISTORY, Program
from .._lazy import state, turns, writes
from .._lazy.base import Tensor, TensorBase
from .._lazy.state import Context
from .._prims.elementwise import OperandError
from . import autocast, overrides, placement, results, signatures, signs, sparse
from .arguments import is_bound_by_mistake
from .recording import recorded
from .schema import Schema
from .tracer import Tracer
from .traces import Trace

Function = TypeVar("Function", bound=Callable[..., Any])

_OPAQUE, _ELSEWHERE = signatures.OPAQUE, signatures.ELSEWHERE
_SIGNED, _OVERRIDES = signatures.SIGNED, signatures.OVERRIDES
_TRACKED, _BATCHED = signatures.TRACKED, signatures.BATCHED
_CALLS_TO_TRACE = 3
_MOST_TRACES = 1 << 14
_HOST = (None, CPU, "cpu")
_NAMED_ERRORS = (RuntimeError, IndexError, ValueError, TypeError, OverflowError)
_NO_KEYWORDS: dict[str, Any] = {}
_UNTRACEABLE = Trace([], [], None, [])

_traces: dict[tuple[Any, ...], Trace] = {}
settings.listeners.append(_traces.clear)
_graph = state.graph


class Entry:
    def __init__(self, schema: Schema) -> None:
        self.schema, self._body = schema, schema.body
        self._writes, self._is_factory = schema.writes, schema.is_factory
        self._aliases, self._is_differentiable = schema.aliases, schema.is_differentiable
        self._aliases_any, self._inplace = schema.aliases_any, schema.inplace_at
        self._untraced = _OPAQUE | _SIGNED | (signatures.INTEGERS if schema.integers_vary else 0)

    def as_function(self) -> Callable[..., Any]:
        def public(*args: Any, **kwargs: Any) -> Any:
            try:
                return self.call(public, args, kwargs)
            except Exception:
                if not (args and is_bound_by_mistake(public, args[0])):
                    raise
            return self.call(public, args[1:], kwargs)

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
        context.rebinds = _graph.rebinds
        key: list[Any] = [self]
        tensors: list[Any] = []
        traits = signatures.describe(args, key, tensors, context.device, 0)
        if kwargs:
            traits |= self._describe_keywords(context, kwargs, key, tensors)
        if context.is_inside_op:
            if traits & _ELSEWHERE or context.device.rank:
                result = placement.place(self.schema, self._run_placed, args, kwargs, False)
            else:
                result = self._run(context, traits & ~_BATCHED, key, tensors, args, kwargs)
            is_view = self._aliases and isinstance(result, TensorBase)
            return signs.resolved(result) if is_view and result._signs else result
        if traits & _OVERRIDES or context.modes:
            takers = overrides.overriding((*args, *kwargs.values()))
            if overrides.has_mode() or (takers and not self.schema.takes_data):
                return overrides.hand_over(function, takers, args, kwargs)
            if traits & signatures.SPARSE:
                return sparse.call(context, self, args, kwargs)
        if self._is_factory and (not tensors or self.schema.takes_data):
            traits |= _ELSEWHERE if defaults.device is not CPU else 0
        if context.batches:
            traits |= _BATCHED
        target = tensors[0] if tensors and self._is_writing(args, kwargs) else None
        storage = None if target is None else target._storage
        viewed = tensors[:] if self._aliases_any else tensors[:1] if self._aliases else None
        try:
            context.is_inside_op = True
            if kwargs and kwargs.get("out") is not None:
                results.check_out(context, kwargs["out"], tensors, self._is_differentiable)
            if target is not None:
                edges.check_target(context, target)
                turns.take(storage, context)  # type: ignore[arg-type]
                counter = edges.counter_of(target)
                version = counter.version
            if traits & (_ELSEWHERE | _SIGNED | _OVERRIDES) or (
                context.autocast and self in context.autocast
            ):
                result = self._run_unusual(context, traits, args, kwargs)
            elif traits & _BATCHED:
                result = self._run_batched(context, traits, key, tensors, args, kwargs)
            elif traits & _TRACKED:
                result = self._run_tracked(context, traits, key, tensors, args, kwargs)
            else:
                result = self._run(context, traits, key, tensors, args, kwargs)
            if target is not None:
                counter.version = version + 1  # `_run_tracked` may have had to count it already.
            elif viewed:
                edges.mark_views(result, viewed, self._is_differentiable)
            if context.is_inference or (kwargs and ("out" in kwargs or "requires_grad" in kwargs)):
                results.finish(self.schema, result, args, kwargs, context.is_inference)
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
            if storage is not None:
                turns.end(storage, context)
        return result

    def _is_writing(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        place = self._inplace
        if place < 0:
            return self._writes
        is_asked = args[place] if place < len(args) else kwargs.get("inplace")
        return bool(is_asked) and not self.schema.is_idle_dropout(args, kwargs)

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
        if traits & _BATCHED:  # For the copies that stand in for the op's tensors.
            with batching.Batcher(context, []):
                return self._run_unusual(context, traits & ~_BATCHED, args, kwargs)
        if traits & _OVERRIDES:
            run = functools.partial(self._run_unusual, context, traits & ~_OVERRIDES)
            return overrides.call_with_plain_classes(run, args, kwargs)
        if traits & _SIGNED and not schema.sees_signs:
            run = functools.partial(self._run_unusual, context, traits & ~_SIGNED)
            return signs.SignedCall(schema, args, kwargs).result(run)
        placed: Any = self._run_outermost
        if self in context.autocast:
            placed = functools.partial(autocast.call, context.autocast[self], placed)
        if traits & _ELSEWHERE:
            return placement.place(schema, placed, args, kwargs, True)
        return placed(args, kwargs)

    def _run_outermost(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self._run_placed(args, kwargs, True)

    def _run_placed(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], is_outermost: bool = False
    ) -> Any:
        context = state.current()
        context.rebinds = _graph.rebinds
        key: list[Any] = [self, context.device]
        tensors: list[Any] = []
        traits = signatures.describe(args, key, tensors, context.device, 0)
        if kwargs:
            traits |= self._describe_keywords(context, kwargs, key, tensors)
        if is_outermost and (traits & _BATCHED or context.batches):
            return self._run_batched(context, traits | _BATCHED, key, tensors, args, kwargs)
        if is_outermost and traits & _TRACKED:
            return self._run_tracked(context, traits, key, tensors, args, kwargs)
        return self._run(context, traits & ~_BATCHED, key, tensors, args, kwargs)

    def _run_batched(
        self,
        context: Context,
        traits: int,
        key: list[Any],
        tensors: list[Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        """Run an op inside `vmap`. Its trace holds what a `Batcher` made of its prims."""
        batching.describe_levels(context, tensors, key, self._is_differentiable)
        outer, given = context.interceptor, tensors[:]  # A replay uses that list up.
        try:
            context.interceptor = None
            if traits & _TRACKED:
                result = self._run_tracked(context, traits, key, tensors, args, kwargs)
            else:
                result = self._run(context, traits, key, tensors, args, kwargs)
        finally:
            context.interceptor = outer
        if context.batches and context.batches[-1].made is not None:
            batching.note_made(context.batches[-1].made, result, given)
        return result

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
                if _is_due_a_trace(signature):
                    return self._trace(context, traits, signature, tensors, args, kwargs, None)
            elif trace is not _UNTRACEABLE:
                if not trace.twins or trace.suits(tensors):
                    return trace.replay(context.device, tensors)
                return self._trace(context, traits, signature, tensors, args, kwargs, None)
        return self._run_body(context, traits, tensors, args, kwargs, None)

    def _run_body(
        self,
        context: Context,
        traits: int,
        tensors: list[Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        active: list[bool] | None,
    ) -> Any:
        """Return what the body does or, if some tensors are `active`, what `recorded` does."""
        if traits & _BATCHED:
            with batching.Batcher(context, tensors):
                result = self._run_body(context, 0, tensors, args, kwargs, active)
            if not self.schema.mixes_devices:  # Such an op may ask only for its others' types.
                batching.pass_levels_on(tensors, result if active is None else result[0])
            return result
        if active is not None:
            return recorded(context, self.schema, args, kwargs, tensors, active)
        return self.schema.call_body(args, kwargs) if kwargs else self._body(*args)

    def _run_tracked(
        self,
        context: Context,
        traits: int,
        key: list[Any],
        tensors: list[Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        """Do `_run`, and give the results their history if any tensor's has to be followed."""
        outputs: list[int] = []
        is_followed = self._is_differentiable and not (kwargs and kwargs.get("out") is not None)
        sources = attaching.sources_of(context, tensors, outputs) if is_followed else None
        if sources is None:
            return self._run(context, traits, key, tensors, args, kwargs)
        active = [source is not None for source in sources]
        signature, trace = None, _UNTRACEABLE
        if not traits & (_OPAQUE | _SIGNED) and context.interceptor is None:
            signature = (*key, Program, *active)
            if context.saved_hooks is not None:  # A checkpoint must save the same each time.
                identities = [id(tensor) for tensor in tensors]
                signature += tuple([identities.index(each) for each in identities])
            trace = _traces.get(signature)  # type: ignore[assignment]
        if (
            trace is not None
            and trace is not _UNTRACEABLE
            and (not trace.twins or trace.suits(tensors))
        ):
            program = trace.program
            result, saved = trace.replay(context.device, tensors[:]), []
            if program.saved:
                result, saved = result
        elif trace is not _UNTRACEABLE and _is_due_a_trace(signature):
            result, saved, program = self._trace(
                context, traits, signature, tensors, args, kwargs, active
            )
        else:
            result, saved, program = self._run_body(context, traits, tensors, args, kwargs, active)
        if program.written != NO_HISTORY:
            edges.count_write(tensors[0])
        batches = batching.scope_of(tensors) if traits & _BATCHED else ()
        attaching.attach(context, program, result, saved, tensors, sources, outputs, batches)
        return result

    def _trace(
        self,
        context: Context,
        traits: int,
        signature: Any,
        tensors: list[Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        active: list[bool] | None,
    ) -> Any:
        """Do `_run_body`, and keep a trace of it if there can be one."""
        rebinds, tracer = context.rebinds, Tracer(context, tensors)
        try:
            context.interceptor = tracer
            result = self._run_body(context, traits, tensors, args, kwargs, active)
            context.interceptor = None  # As in `call`.
        finally:
            context.interceptor = None
        if len(_traces) >= _MOST_TRACES:
            _traces.clear()
        returned = result if active is None else result[:2] if result[1] else result[0]
        trace = tracer.finish(returned, self._writes)
        if trace is not None and rebinds != _graph.rebinds:
            return result  # Another thread may have given a tensor a layout that the key lacks.
        if trace is not None and active is not None:
            trace.program = result[2]
            trace.program.is_reused = True
        _traces[signature] = trace or _UNTRACEABLE
        return result


def _is_due_a_trace(signature: Any) -> bool:
    return sightings.count(signature) >= _CALLS_TO_TRACE or not settings.warm_up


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
    - `aliases_any`: may return views of any of its tensors.
    - `mixes_devices`: runs on its first argument's device, wherever the others are.
    - `sees_signs`: deals with conjugated and negated views itself.
    - `goes_by_memory`: views its first argument's memory, whatever that tensor's own strides.
    - `takes_data`: reads a tensor as it would a list, whatever its class and device.
    - `integers_vary`: gets new integers all through a loop, so a call with any is not traced.

    With `is_differentiable=False`, its results never have a history. An op that saves tensors
    refuses a second backward pass; `has_second_pass` overrules that, where PyTorch saves otherwise.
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
