"""Finds the device of an op from its arguments. Only programs that use a GPU come here."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._core.device import CPU, Device, available_device, defaults
from .base import Tensor
from .places import device_of, on, refuse_mix
from .state import state
from .transfers import moved, pinned

Call = Callable[[tuple[Any, ...], dict[str, Any]], Any]


def _tensors_in(things: Iterable[Any]) -> Iterator[Tensor]:
    for thing in things:
        if isinstance(thing, Tensor):
            yield thing
        elif isinstance(thing, tuple | list):
            yield from (each for each in thing if isinstance(each, Tensor))


def _brought(argument: Any, device: Device) -> Any:
    """Copy a 0-d tensor from the CPU, since PyTorch lets one stand for a number anywhere."""
    if isinstance(argument, Tensor) and device_of(argument) is CPU and not argument._spec.shape:
        return moved(argument, device)
    return argument


def placer(function: Callable[..., Any], definition: Any, call: Call) -> Call:
    """Return what does `call` on the device that an op's arguments choose."""
    name = function.__name__
    writes_first = name == "setitem" or (name.endswith("_") and not name.endswith("__"))
    may_mix = hasattr(function, "mixes_devices")
    named = definition.co_argcount + definition.co_kwonlyargcount
    takes_options = definition.co_flags & inspect.CO_VARKEYWORDS and (
        "options" in definition.co_varnames[named : named + 2]
    )
    is_factory = bool(takes_options or "device" in definition.co_varnames[:named])

    def place(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = (*args, *kwargs.values())
        tensors = (
            [t for t in given[:1] if isinstance(t, Tensor)] if may_mix else [*_tensors_in(given)]
        )
        targets = [*_tensors_in([kwargs.get("out"), *given[:writes_first]])]
        is_named = is_factory and kwargs.get("device") is not None
        if is_named:
            device = available_device(kwargs["device"])
        elif tensors:
            device = next((device_of(t) for t in tensors if device_of(t) is not CPU), CPU)
        else:
            device = state.device or (defaults.device if is_factory else CPU)
        with on(device, targets[0] if targets else None):
            if any(device_of(each) is not device for each in tensors):
                if not is_named:
                    args = tuple([_brought(each, device) for each in args])
                    kwargs = {key: _brought(each, device) for key, each in kwargs.items()}
                    targets += _tensors_in((*args, *kwargs.values()))
                for each in targets:
                    if device_of(each) is not device:
                        refuse_mix(device, device_of(each))
            result = call(args, kwargs)
            return pinned(result) if takes_options and kwargs.get("pin_memory") else result

    return place
