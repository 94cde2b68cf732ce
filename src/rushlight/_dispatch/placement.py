"""Finds an op's device from its arguments. A call with only the host's tensors never comes here."""

from __future__ import annotations

from typing import Any

from .._core.device import CPU, Device, available_device, defaults
from .._history.edges import share_node
from .._lazy.base import Tensor
from .._lazy.device import interface_of, refuse_mix
from .._lazy.state import on
from .._prims.memory import device_of, moved, op_device, pinned
from .arguments import Run, tensors_in
from .schema import Schema


def _brought(argument: Any, device: Device) -> Any:
    """Copy a 0-d tensor from the CPU, since PyTorch lets one stand for a number anywhere."""
    if isinstance(argument, Tensor) and device_of(argument) is CPU and not argument._spec.shape:
        return share_node(moved(argument, device), argument)
    return argument


def _with_default_device(
    schema: Schema, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    is_given = "device" in schema.parameters[: len(args)] or kwargs.get("device") is not None
    return kwargs if is_given else {**kwargs, "device": defaults.device}


def place(
    schema: Schema,
    run: Run,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    is_outermost: bool,
) -> Any:
    """Run an op on the device that its arguments choose."""
    if is_outermost and schema.takes_data and defaults.device is not CPU:
        kwargs = _with_default_device(schema, args, kwargs)
    given = (*args, *kwargs.values())
    if schema.mixes_devices:
        tensors = [each for each in given[:1] if isinstance(each, Tensor)]
    else:
        tensors = [*tensors_in(given)]
    targets = [*tensors_in([kwargs.get("out"), *given[: schema.writes]])]
    is_named = schema.is_factory and kwargs.get("device") is not None
    if is_named:
        device = available_device(kwargs["device"])
    elif tensors:
        device = next((device_of(t) for t in tensors if device_of(t) is not CPU), CPU)
    else:
        device = defaults.device if is_outermost and schema.is_factory else op_device()
    interface = interface_of(device)
    with on(interface, targets[0]._storage if targets else None):
        if any(device_of(each) is not device for each in tensors):
            if not is_named:
                args = tuple([_brought(each, device) for each in args])
                kwargs = {key: _brought(each, device) for key, each in kwargs.items()}
                targets += tensors_in((*args, *kwargs.values()))
            for each in targets:
                if device_of(each) is not device:
                    refuse_mix(interface, each._storage.value.device)
        result = run(args, kwargs)
        return pinned(result) if schema.takes_options and kwargs.get("pin_memory") else result
