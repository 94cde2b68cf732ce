"""Records a function's kernels once, and replays them without running its Python."""

from __future__ import annotations

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

import numpy as np

from .._backends.cpu.completion import finish, unfinished
from .._core.device import Device
from .._core.dtypes import DType
from .._core.settings import settings
from .._graph import Tensor, assign, clone, make_ready, op, over
from .._graph.captured import Recording
from .._graph.state import lock, state
from .._graph.tape import refuse

__all__ = ["capture"]

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

_MOST_RECORDINGS = 64
_PLAIN = (type(None), bool, int, float, complex, str, bytes, DType, Device, np.number, np.bool_)
_clone, _assign, _make_ready = op(clone), op(assign), op(make_ready)


def _is_hashed_by_identity(thing: Any) -> bool:
    return inspect.getattr_static(thing, "__hash__") is object.__hash__


def _flatten(thing: Any, tensors: list[Tensor], verb: str) -> Any:
    """Move the tensors to a list, and return the rest in a form that can be hashed."""
    if isinstance(thing, Tensor):
        tensors.append(thing)
        return Tensor, None
    if isinstance(thing, tuple | list):
        return type(thing), tuple([_flatten(each, tensors, verb) for each in thing])
    if isinstance(thing, dict) and not isinstance(thing, defaultdict):
        return type(thing), tuple([(k, _flatten(v, tensors, verb)) for k, v in thing.items()])
    if isinstance(thing, _PLAIN):
        return None, (thing, repr(thing))  # The text tells 1 from 1.0, and 0.0 from -0.0.
    if verb == "takes" and _is_hashed_by_identity(thing):
        return None, (thing, None)  # Such as `self`.
    refuse(
        f"{verb} a {type(thing).__name__}; use tensors, numbers and strings, and tuples, lists and "
        "dicts of them"
    )


def _rebuild(outline: Any, tensors: Iterator[Tensor]) -> Any:
    kind, contents = outline
    if kind is Tensor:
        return next(tensors)
    if kind is None:
        return contents[0]
    if issubclass(kind, dict):
        return kind({key: _rebuild(value, tensors) for key, value in contents})
    members = [_rebuild(each, tensors) for each in contents]
    return kind._make(members) if hasattr(kind, "_make") else kind(members)


def _snapshot(arguments: Any) -> Any:
    """Return what differs if a container gets other members, or a tensor becomes another view."""
    tensors: list[Tensor] = []
    outline = _flatten(arguments, tensors, "takes")
    return outline, [(t._storage, t._spec, t._offset) for t in tensors]


def _is_whole(tensor: Tensor) -> bool:
    spec, value = tensor._spec, tensor._storage.value
    return spec.is_dense and spec.nbytes == value.nbytes and not value.is_shared


def _check_apart(recording: Recording, arguments: list[Tensor]) -> None:
    """The kernels were planned for arguments that share no memory with what is written."""
    for number, argument in enumerate(arguments):
        others = [t._storage for n, t in enumerate(arguments) if n != number]
        rivals = [*others, *recording.touched] if recording.changes[number] else recording.written
        own = argument._storage
        if own in rivals or (
            own.value.is_shared
            and any(s.value.is_shared and s.value.overlaps(own.value) for s in rivals)
        ):
            refuse("writes to a storage that it reaches both as an argument and in another way")


def _as_view_of(argument: Tensor, stand_in: Tensor, result: Tensor) -> Tensor:
    if (result._spec, result._offset) == (stand_in._spec, 0):
        return argument
    if not argument._spec.is_dense:
        refuse("returns a view of an argument whose elements have gaps; clone() the result")
    ratio = argument._spec.dtype.itemsize / result._spec.dtype.itemsize
    return over(argument._storage, result._spec, result._offset + int(argument._offset * ratio))


class _Captured:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.recordings: dict[Any, tuple[Recording, Any]] = {}
        self.flawed: set[Any] = set()

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given: list[Tensor] = []
        outline = _flatten((args, kwargs), given, "takes")
        # A quantized argument is fixed in the recording, as if the function had named it.
        kinds = [(t._spec, t._storage, t._offset) if t.is_quantized else t._spec for t in given]
        key = outline, tuple(kinds), settings.default_dtype
        recording, returned = self.recordings.get(key, (None, None))
        if recording is not None and not recording.is_current():
            recording = None
        arguments = [tensor for tensor in given if not tensor.is_quantized]
        _make_ready(*arguments)
        # A recording gets copies, so that it can tell an argument from a tensor that it names.
        stand_ins = [t if recording and _is_whole(t) else _clone(t) for t in arguments]
        _make_ready(*stand_ins)
        if recording is None:
            rest = iter(stand_ins)
            args, kwargs = _rebuild(outline, (t if t.is_quantized else next(rest) for t in given))
            recording, returned = self.record(key, args, kwargs, stand_ins)
            results, recording.first_results = recording.first_results, []
            _check_apart(recording, arguments)
        else:
            _check_apart(recording, arguments)
            results = recording.replay([tensor._storage for tensor in stand_ins])
        for argument, stand_in, changes in zip(
            arguments, stand_ins, recording.changes, strict=True
        ):
            if changes and stand_in is not argument:
                _assign(argument, stand_in)
            results = [
                _as_view_of(argument, stand_in, each)
                if each._storage is stand_in._storage
                else each
                for each in results
            ]
        return _rebuild(returned, iter(results))

    def record(
        self, key: Any, args: Any, kwargs: Any, stand_ins: list[Tensor]
    ) -> tuple[Recording, Any]:
        outlines = []

        def call() -> list[Tensor]:
            results: list[Tensor] = []
            before = _snapshot((args, kwargs))
            outlines.append(_flatten(self.function(*args, **kwargs), results, "returns"))
            if _snapshot((args, kwargs)) != before:
                refuse(
                    "changes a list or a dict that it is given, or an argument's shape or storage; "
                    "return the new value instead"
                )
            return results

        recording = Recording(call, [tensor._storage for tensor in stand_ins])
        if recording.flaw is None:
            if len(self.recordings) >= _MOST_RECORDINGS:
                del self.recordings[next(iter(self.recordings))]
            self.recordings[key] = recording, outlines[0]
        elif key in self.flawed:
            refuse(recording.flaw)
        else:  # The first call may only have filled a cache.
            self.flawed.add(key)
        return recording, outlines[0]


def capture(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Return a function that records `function`'s kernels once, and then only replays them.

    There is a recording for each set of argument shapes, strides, types and plain values. A replay
    sees the current elements of the arguments and of the tensors that the function named when it
    was recorded, and repeats its writes. It runs no Python, so reading a computed value, drawing
    random numbers and keeping a new tensor outside the function are refused.

    >>> total = rushlight.zeros(2)
    >>> step = rushlight.capture(lambda x: total.add_(x) * 10)
    >>> step(rushlight.ones(2)), step(rushlight.tensor([1.0, 2.0]))
    (tensor([10., 10.]), tensor([20., 30.]))
    """
    captured = _Captured(function)

    @functools.wraps(function)
    def replayed(*args: Any, **kwargs: Any) -> Any:
        with lock:
            if unfinished:
                finish()
            return captured(args, kwargs) if state.tape is None else function(*args, **kwargs)

    return replayed
