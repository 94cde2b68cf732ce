"""What a function must find the same when it runs again: random numbers, autocast and device."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from .._autograd.modes import enable_grad
from .._controls.autocast import autocast, get_autocast_dtype, is_autocast_enabled
from .._core.device import defaults
from .._dispatch.arguments import tensors_in
from .._ops.random.generator import get_rng_state, set_rng_state, stream_of
from .._prims import Tensor, device_of

_KINDS = "cpu", "cuda"


class Conditions:
    """This thread's, as they are when it is made."""

    def __init__(self, preserve_rng_state: bool) -> None:
        self._position = stream_of(None).tell() if preserve_rng_state else None
        self._casts = [(k, get_autocast_dtype(k), is_autocast_enabled(k)) for k in _KINDS]
        self._device = defaults.device

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Bring them back for a block, in which gradients are on."""
        with ExitStack() as stack:
            if self._position is not None:
                stream = stream_of(None)
                stack.callback(stream.seek, *stream.tell())
                stream.seek(*self._position)
            for cast in self._casts:
                stack.enter_context(autocast(*cast))
            stack.enter_context(self._device)
            stack.enter_context(enable_grad())
            yield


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
