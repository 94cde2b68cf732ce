"""What a function must find the same when it runs again: random numbers, autocast and device."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from .._controls.autocast import (
    get_autocast_dtype,
    is_autocast_enabled,
    set_autocast_dtype,
    set_autocast_enabled,
)
from .._core.device import defaults
from .._dispatch.arguments import tensors_in
from .._lazy.state import current
from .._ops.random.generator import get_rng_state, set_rng_state, stream_of
from .._prims import Tensor, device_of

_KINDS = "cpu", "cuda"


class Conditions:
    """This thread's, as they are when it is made."""

    def __init__(self, preserve_rng_state: bool) -> None:
        self._position = stream_of(None).tell() if preserve_rng_state else None
        self._casts = [(k, get_autocast_dtype(k), is_autocast_enabled(k)) for k in _KINDS]
        self._device = defaults.device

    def _bring_back(self) -> None:
        if self._position is not None:
            stream_of(None).seek(*self._position)
        for kind, dtype, is_on in self._casts:
            set_autocast_dtype(kind, dtype)
            set_autocast_enabled(kind, is_on)
        defaults.device = self._device

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a function under them, with gradients on. Ctrl-C could cut a block's end short."""
        context, outer = current(), Conditions(self._position is not None)
        modes = context.is_grad_enabled, context.saved_hooks
        try:
            self._bring_back()
            context.is_grad_enabled = True
            result = function(*args)
            outer._bring_back()
        except BaseException:
            outer._bring_back()
            raise
        finally:
            context.is_grad_enabled, context.saved_hooks = modes
        return result


def get_device_states(*args: Any) -> tuple[list[int], list[Tensor]]:
    """Return the number of each GPU tensor's device, and the state of its random numbers.

    All devices share one generator.

    >>> rushlight.utils.checkpoint.get_device_states(rushlight.ones(2))
    ([], [])
    """
    devices = [device_of(each) for each in tensors_in(args)]
    numbers = [each.index or 0 for each in devices if each.type == "cuda"]
    return numbers, [get_rng_state() for _ in numbers]


def set_device_states(
    devices: Iterable[int], states: Iterable[Tensor], *, device_type: str | None = None
) -> None:
    """Go back to what `get_device_states` gave.

    >>> rushlight.utils.checkpoint.set_device_states([], [])
    """
    for _, state in zip(devices, states, strict=False):
        set_rng_state(state)


class DefaultDeviceType:
    """The kind of device that libraries assume for a checkpoint whose tensors name none.

    >>> rushlight.utils.checkpoint.DefaultDeviceType.get_device_type()
    'cuda'
    """

    _kind = "cuda"

    @staticmethod
    def set_device_type(device: str = "cuda") -> None:
        """Choose it."""
        DefaultDeviceType._kind = device

    @staticmethod
    def get_device_type() -> str:
        """Return it."""
        return DefaultDeviceType._kind
