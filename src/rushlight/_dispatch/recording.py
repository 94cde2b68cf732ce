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
    sources = tensors if schema.aliases_any else tensors[:1] if schema.aliases else []
    if sources and (found := _as_views(context, schema, args, kwargs, sources, active)):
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
            args, kwargs = _with(args, kwargs, {id(each): _spread(each) for each in copied})
        result = schema.call_body(args, kwargs)
        context.interceptor = outer  # A tracer can raise as `finally` begins.
    finally:
        context.interceptor = outer
    program = recorder.finish(result, schema.writes, schema.aliases)
    allows = schema.has_second_pass
    program.has_second_pass = not recorder.saved if allows is None else allows
    return result, recorder.saved, program


def _spread(tensor: Tensor) -> Tensor:
    """Return a copy in which no elements overlap. An op that `sees_signs` still finds them."""
    copy = clone(tensor)
    copy._signs = tensor._signs
    return copy


def _as_views(
    context: Context,
    schema: Schema,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    sources: list[Tensor],
    active: list[bool],
) -> Recorded | None:
    """If an op views a tensor whose elements overlap, find out how it would view a plain one."""
    outer, storages = context.interceptor, {each._storage for each in sources}
    specs = [spec_of(each._spec.dtype, each._spec.shape) for each in sources]  # Before any `t_`.
    result = schema.call_body(args, kwargs)
    if any([each._storage not in storages for each in tensors_in(result)]):
        return None
    try:
        context.interceptor = None
        with on(interface_of(META)):
            plain = [empty(spec) for spec in specs]
        stand_ins = dict(zip(map(id, sources), plain, strict=True))
        twins = schema.call_body(*_with(args, kwargs, stand_ins))
    finally:
        context.interceptor = outer
    numbers, views = {each._storage: number for number, each in enumerate(plain)}, []
    for twin in tensors_in(twins):
        number = numbers.get(twin._storage, 0)
        shift = twin._offset * twin._spec.itemsize
        views.append(View(number, specs[number], twin._spec, shift))
    program = Program(schema.name)
    program.written = views[0] if schema.writes else NO_HISTORY
    pairs = zip(tensors_in(result), views, strict=True)
    program.results = [
        view if active[view.input] and tensor is not sources[view.input] else NO_HISTORY
        for tensor, view in pairs
    ]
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
