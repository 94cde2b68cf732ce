"""What ops still use to reach below the prims. Each use is to become a prim, and this file to go."""

from __future__ import annotations

from typing import Any

from .._core.device import CPU
from .._lazy import evaluate, state
from .._lazy.device import interface_of
from .._lazy.packed import unpacked
from . import routines, structural, writing
from .memory import device_of, moved, op_device


def is_ready(tensor: Any) -> bool:
    state.untraceable()
    return tensor._storage.value.step is None and not is_on_gpu(tensor)


def is_on_gpu(tensor: Any) -> bool:
    return device_of(tensor) is not CPU


def new_array(spec: Any) -> Any:
    from .._devices.cpu import arrays

    state.untraceable()
    return arrays.new_array(spec)


def delivered(tensor: Any) -> Any:
    return moved(tensor, op_device())


def run_routine(name: str, routine: Any, tensors: Any) -> None:
    state.untraceable()
    routines.run_routine(name, routine, tensors)


def on(device: Any) -> Any:
    return state.on(interface_of(device))


def defer_product(step: Any, a: Any, b: Any) -> Any:
    state.untraceable()
    factors = [unpacked(a), unpacked(b)]
    evaluate.make_ready(*factors)
    return a._storage.value.device.run(step, factors)


def gather(source: Any, offsets: Any) -> Any:
    return structural.gather(source, source._spec, offsets)


def scatter(target: Any, offsets: Any, source: Any, combine: Any = None) -> None:
    writing.scatter(target, target._spec, offsets, source, combine)
