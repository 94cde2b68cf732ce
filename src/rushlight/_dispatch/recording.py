"""Runs an op's body under a `Recorder`, which is how it is run until it has a trace."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._core.device import META
from .._core.spec import spec_of
from .._history.programs import NO_HISTORY, Program, View
from .._history.recorder import Ambiguous, Recorder, tensors_in
from .._history.windows import is_ambiguous
from .._lazy.base import Tensor, TensorBase
from .._lazy.device import interface_of
from .._lazy.state import Context, on
from .._prims.elementwise import clone
from .._prims.views import empty
from .schema import Schema

Recorded = tuple[Any, list[Tensor], Program]  # The op's result, and what it saved.


def recorded(
    context: Context,
    schema: Schema,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    tensors: list[Tensor],
    active: list[bool],
) -> Recorded:
    try:
        return _recorded(context, schema, args, kwargs, tensors, active, [])
    except Ambiguous:
        pairs = zip(tensors, active, strict=True)
        overlapping = [
            tensor for tensor, is_active in pairs if is_active and is_ambiguous(tensor._spec)
        ]
    may_view = schema.aliases or (schema.aliases_any and len(tensors) == 1)
    if may_view and (found := _as_views(context, schema, args, kwargs, tensors)):
        return found
    if schema.writes and any(each is tensors[0] for each in overlapping):
        raise RuntimeError(
            "several elements of the target share one memory location, and it requires grad; "
            "clone() it before writing"
        )
    return _recorded(context, schema, args, kwargs, tensors, active, overlapping)


def _recorded(
    context: Context,
    schema: Schema,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    tensors: list[Tensor],
    active: list[bool],
    copied: list[Tensor],
) -> Recorded:
    recorder = Recorder(context, schema.name, tensors, active, schema.goes_by_memory)
    outer = recorder.outer = context.interceptor
    try:
        context.interceptor = recorder
        if copied:
            args, kwargs = _with(args, kwargs, {id(each): clone(each) for each in copied})
        result = schema.call_body(args, kwargs)
        context.interceptor = outer  # A tracer can raise as `finally` begins.
    finally:
        context.interceptor = outer
    program = recorder.finish(result, schema.writes and schema.aliases)
    allows = schema.has_second_pass
    program.has_second_pass = not recorder.saved if allows is None else allows
    return result, recorder.saved, program


def _as_views(
    context: Context,
    schema: Schema,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    tensors: list[Tensor],
) -> Recorded | None:
    """If an op views a tensor whose elements overlap, find out how it would view a plain one."""
    source, outer = tensors[0], context.interceptor
    plain = spec_of(source._spec.dtype, source._spec.shape)
    result = schema.call_body(args, kwargs)
    if any([each._storage is not source._storage for each in tensors_in(result)]):
        return None
    try:
        context.interceptor = None
        with on(interface_of(META)):
            stand_in = empty(plain)
        twins = schema.call_body(*_with(args, kwargs, {id(source): stand_in}))
    finally:
        context.interceptor = outer
    views = [View(0, plain, t._spec, t._offset * t._spec.itemsize) for t in tensors_in(twins)]
    program = Program(schema.name)
    program.written = views[0] if schema.writes else NO_HISTORY
    pairs = zip(tensors_in(result), views, strict=True)
    program.results = [NO_HISTORY if tensor is source else view for tensor, view in pairs]
    return result, [], program


def _with(
    args: tuple[Any, ...], kwargs: dict[str, Any], stand_ins: dict[int, Tensor]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    def replaced(things: Iterable[Any]) -> list[Any]:
        return [
            stand_ins.get(id(each), each)
            if isinstance(each, TensorBase) or type(each) not in (list, tuple)
            else type(each)(replaced(each))
            for each in things
        ]

    return tuple(replaced(args)), dict(zip(kwargs, replaced(kwargs.values()), strict=True))
