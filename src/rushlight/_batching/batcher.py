"""Turns each prim that an op calls on batched tensors into one call on all their samples."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any
from weakref import WeakSet

import numpy as np

from .._core.dtypes import Array, uint8
from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._history.recorder import tensors_in
from .._kernel.reductions import MAX
from .._lazy.base import Storage, Tensor, TensorBase
from .._lazy.batched import NO_MEMORY, Batched
from .._lazy.state import Context, untraceable
from .._prims import check_distinct, copy, empty, positions, reduce, scatter, view_with
from .._prims.batches import aligned, expanded, over_batch, stacked
from .._prims.calls import PRIMS, Call, Interceptor, StepCall, invoke
from .._prims.composites import CompositeCall
from .._prims.elementwise import laid_out
from .._prims.host import CHECK, GUARD, READ, guard
from .._prims.random import draw
from .._prims.routines import RoutineCall
from .._prims.views import EmptyCall, ViewCall
from .._prims.writing import ASSIGN, SCATTER
from .._schedule.steps import Assemble
from .unwrapping import (
    Levels,
    RepointCall,
    UnwrapCall,
    carriers,
    drawing_levels,
    levels_of,
    merged,
    unwrapped,
    wrapped,
)

_COPY_ACROSS, _MAKE_READY, _REBIND = (
    PRIMS[name] for name in ("copy_across", "make_ready", "rebind")
)


def describe_levels(context: Context, tensors: list[Any], key: list[Any], is_strict: bool) -> None:
    """Add to a call's key how its tensors' levels and the open ones relate."""
    opened, is_usual = context.batches, True
    for level in opened:
        key.append(level.kind)
    for tensor in tensors:
        value = tensor._storage.value
        is_usual = is_usual and (type(value) is not Batched or value.levels == opened)
    if is_usual:
        return
    groups = [opened, *map(levels_of, tensors)]
    levels = merged(groups)
    if is_strict and len(levels) > len(opened) and context.backward is None:
        raise RuntimeError(
            "a batched tensor has escaped from inside a function being vmapped; return it from "
            "that function instead"
        )
    key += [level.size for level in levels]
    key += [tuple(map(levels.index, group)) for group in groups]


def scope_of(tensors: list[Any]) -> Levels:
    """Return the levels that the results of an op on these tensors may have."""
    return merged([drawing_levels(), *map(levels_of, tensors)])


class Batcher(Interceptor):
    """It sits below any `Recorder`, which so sees single samples, and above any `Tracer`.

    What the op has made is given more levels if a write needs them, but not the op's own tensors.
    """

    def __init__(self, context: Context, tensors: list[Any]) -> None:
        super().__init__()
        self._context, self._tensors = context, tensors

    def handle(self, call: Call, operands: list[Any]) -> Any:
        prim: Any = call.prim
        if type(call) in (ViewCall, EmptyCall, UnwrapCall) or prim is _REBIND:
            return invoke(call, operands)
        if type(call) is CompositeCall:
            return self._flattened(call.run, operands)
        if prim is draw:
            return self._draw(call, operands)
        levels = merged(map(levels_of, operands))
        if not levels:
            return invoke(call, operands)
        if prim is ASSIGN or prim is SCATTER or prim is _COPY_ACROSS:
            return self._write(call, operands, levels)
        if prim is CHECK or prim is GUARD or prim is _MAKE_READY:
            return _look_at(call, [unwrapped(each, levels) for each in operands], _sizes(levels))
        if type(call) is StepCall or prim.batching_rule is not None:
            return _on_all_samples(call, operands, levels)
        if type(call) is RoutineCall and prim.composite is not None:
            return self._flattened(prim.composite, *operands, **call.options or {})
        if call.is_composite(operands):
            return self._flattened(call.run, operands)
        raise RuntimeError(_refusal(call))

    def _flattened(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self._context.interceptor = self
        return function(*args, **kwargs)

    def _draw(self, call: Any, parameters: list[Any]) -> Any:
        """Samples that get their own numbers take one run of the stream's blocks after another."""
        if any(level.randomness == "error" for level in self._context.batches):
            raise RuntimeError(
                "vmap: called random operation while in randomness error mode. Give vmap "
                "randomness='same' or 'different', or draw the numbers outside it"
            )
        if not (batch := _sizes(drawing_levels())):
            return invoke(call, parameters)
        count, blocks = math.prod(batch), call.options["blocks"]
        first = draw(*parameters, stream=call.options["stream"], blocks=count * blocks)
        skipped = positions(count).view(*batch, 1) * blocks
        return wrapped(first + skipped * (positions(first._spec.numel) == 1), len(batch), [])

    def _write(self, call: Any, operands: list[Any], levels: Levels) -> None:
        if levels_of(operands[0]) != levels:
            self._check_own(operands[0])
            _give_levels(operands[0], levels, carriers(operands, levels))
        batch, (target, *sources) = _sizes(levels), [unwrapped(each, levels) for each in operands]
        spec = target._spec
        if call.prim is SCATTER:
            if 0 in spec.strides[: len(batch)]:
                check_distinct(target)
            layout = over_batch(call.layout, batch, spec)
            offsets, source = (aligned(each, batch, len(layout.shape)) for each in sources)
            scatter(target, layout, offsets, source, call.combine)
            return
        if isinstance(operands[1], TensorBase):
            operands[1]._spec.broadcast_to(operands[0]._spec.shape)
        invoke(call, [target, aligned(sources[0], batch, len(spec.shape)), *sources[1:]])

    def _check_own(self, target: Tensor) -> None:
        storage, opened = target._storage, self._context.batches
        if all(each._storage is not storage for each in self._tensors):
            return
        if not (opened and storage in (opened[-1].made or ())):
            raise RuntimeError(
                "vmap: inplace arithmetic is not possible here, because the target is the same "
                "for all samples and what is written to it is not. Use the out-of-place form, or "
                "make the target from a batched tensor, as new_zeros does"
            )
        untraceable()


def pass_levels_on(tensors: list[Any], result: Any) -> None:
    """Give an op's new results the levels of its tensors, even of those that it did not read.

    So `zeros_like` gives what a batched tensor can be written to.
    """
    levels = merged(map(levels_of, tensors))
    for tensor in _new_in(result, tensors) if levels else ():
        if (wanted := merged([levels, levels_of(tensor)])) != levels_of(tensor):
            _give_levels(tensor, wanted, carriers([tensor, *tensors], wanted))


def note_made(made: WeakSet[Storage], result: Any, tensors: list[Any]) -> None:
    made.update([tensor._storage for tensor in _new_in(result, tensors)])


def _new_in(result: Any, tensors: list[Any]) -> list[Tensor]:
    given = {tensor._storage for tensor in tensors}
    return [tensor for tensor in tensors_in(result) if tensor._storage not in given]


def _sizes(levels: Levels) -> Shape:
    return tuple([level.size for level in levels])


def _refusal(call: Call) -> str:
    if call.prim is READ:
        return (
            "vmap: a batched tensor has a value for each sample, so it cannot be read. That rules "
            "out calling .item() on a Tensor, and using it in data-dependent control flow"
        )
    if call.prim.is_replayable:
        return f"vmap: Batching rule not implemented for {call.prim}"
    if type(call) is RoutineCall:
        return (
            "vmap: We do not support batching operators that can output dynamic shape, since each "
            "sample's result could have another. Use where() or masked_fill() in place of a mask"
        )
    return NO_MEMORY


def _give_levels(tensor: Tensor, levels: Levels, carriers: list[Tensor]) -> None:
    """Point a tensor's storage, and so all its views, at a copy for each sample of more levels."""
    own, batch = tensor._spec, _sizes(levels)
    nbytes, dtype = tensor._storage.value.nbytes, own.dtype.to_real()
    dtype = uint8 if nbytes % dtype.itemsize else dtype
    flat = spec_of(dtype, (nbytes // dtype.itemsize,))
    old = view_with(tensor, flat, -tensor._offset * own.itemsize // dtype.itemsize)
    new = copy(unwrapped(old, levels), stacked(flat, batch))
    invoke(RepointCall(new._spec, len(batch), flat), [new, *carriers, tensor])


def _on_all_samples(call: Any, operands: list[Any], levels: Levels) -> Any:
    batch, plain = _sizes(levels), [unwrapped(each, levels) for each in operands]
    specs = call.spec if type(call) is StepCall else getattr(call, "result", None)
    if 0 in batch and specs is not None:
        results = _for_each(lambda spec, _: empty(stacked(spec, batch)), specs, specs)
    elif type(call) is StepCall:
        ranks = [len(batch) + len(getattr(each, "shape", ())) for each in call.step.operands]
        plain = [aligned(each, batch, rank) for each, rank in zip(plain, ranks, strict=True)]
        kinds = tuple([getattr(each, "_spec", None) for each in plain])
        results = invoke(_stacked_step(call, batch, kinds), plain)
    else:
        results = call.prim.batching_rule(batch, *plain, **call.options or {})
        if specs is not None:
            results = _for_each(partial(_laid_out_as, batch), specs, results)
    given = carriers(operands, levels)
    return _for_each(lambda result, _: wrapped(result, len(batch), given), results, results)


def _for_each(function: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    if isinstance(first, tuple):
        return tuple(map(function, first, second))
    return function(first, second)


def _laid_out_as(batch: Shape, spec: Spec, result: Tensor) -> Tensor:
    """Ops count on the strides that a prim promises, even where a dimension has one element."""
    wanted = stacked(spec, batch)
    return view_with(laid_out(result, wanted), wanted)


@lru_cache(maxsize=1 << 11)
def _stacked_step(call: StepCall, batch: Shape, kinds: tuple[Any, ...]) -> Call:
    """A step's types are settled and its operands broadcast, so it only needs more dimensions."""
    step = call.step
    operands = [
        own if kind is None else over_batch(own, batch, kind)
        for own, kind in zip(step.operands, kinds, strict=True)
    ]
    spec = stacked(step.spec, batch)
    whole = type(step)(step.name, spec, tuple(operands), step.cost, step.form)
    if isinstance(step, Assemble) and isinstance(whole, Assemble):
        whole.regions = tuple([(over_batch(each, batch, spec), at) for each, at in step.regions])
    return StepCall(call.prim, whole, stacked(call.spec, batch))


def _look_at(call: Call, operands: list[Any], batch: Shape) -> None:
    if call.prim is _MAKE_READY:
        invoke(call, operands)
    elif 0 in batch:
        return
    elif call.prim is CHECK:
        verify, *tensors = (expanded(each, batch) for each in operands)
        invoke(call, [partial(_check_each, verify, batch), *tensors])
    else:
        failures, explain, *tensors = (expanded(each, batch) for each in operands)
        has_failed = reduce(MAX, failures, tuple(range(len(failures._spec.shape))), False)
        guard(has_failed, partial(_explain_first, explain, len(batch)), failures, *tensors)


def _check_each(verify: Callable[..., None], batch: Shape, *arrays: Array) -> None:
    for index in np.ndindex(batch):
        verify(*[array[(*index, ...)] for array in arrays])


def _explain_first(
    explain: Callable[..., None], count: int, failures: Array, *arrays: Array
) -> None:
    index = np.argwhere(failures)[0][:count]
    explain(*[array[(*index, ...)] for array in arrays])
