"""Which GPUs there are, and which is current."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from ..._backends.cuda.queues import selected
from ..._core import gpus
from ..._core.device import Device, DeviceLike, available_device
from ..._ops.random.generator import default_generator
from ..._prims import Tensor


class Properties(NamedTuple):
    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int


def gpu_named(device: DeviceLike) -> Device:
    """Return the GPU that an argument names, which by default is the current one."""
    if device is not None and Device(device).type != "cuda":
        raise ValueError(f"expected a CUDA device, but got '{device}'")
    return available_device("cuda" if device is None else device)


def device_count() -> int:
    """Return how many GPUs tensors can live on, which is 0 without CuPy or a driver.

    >>> rushlight.cuda.device_count() >= 0
    True
    """
    return gpus.survey()[0]


def is_available() -> bool:
    """Say whether there is CuPy, a driver and a GPU. Asking for "cuda" says which is missing.

    >>> device = "cuda" if rushlight.cuda.is_available() else "cpu"
    >>> rushlight.ones(2, device=device).sum().item()
    2.0
    """
    return device_count() > 0


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Say whether the current GPU can multiply bfloat16 matrices.

    >>> dtype = rushlight.bfloat16 if rushlight.cuda.is_bf16_supported() else rushlight.float16
    """
    return is_available() and get_device_capability() >= (8, 0)


def current_device() -> int:
    """Return the number of the GPU that "cuda" means in this thread.

    >>> if rushlight.cuda.is_available():
    ...     assert rushlight.cuda.current_device() == 0
    """
    return gpu_named(None).index or 0


def set_device(device: DeviceLike) -> None:
    """Choose the GPU that "cuda" means in this thread, for PyTorch and CuPy too.

    >>> if rushlight.cuda.is_available():
    ...     rushlight.cuda.set_device(0)
    """
    if not (isinstance(device, int) and device < 0):
        index = gpu_named(device).index
        gpus.runtime().setDevice(index)


@contextmanager
def device(device: DeviceLike) -> Iterator[None]:
    """Do `set_device` within a block. None or a negative number changes nothing.

    >>> with rushlight.cuda.device(-1):
    ...     x = rushlight.ones(3)
    """
    is_ignored = device is None or (isinstance(device, int) and device < 0)
    with nullcontext() if is_ignored else selected(gpu_named(device)):
        yield


def get_device_properties(device: DeviceLike = None) -> Properties:
    """Return a GPU's `name`, `major`, `minor`, `total_memory` and `multi_processor_count`.

    >>> if rushlight.cuda.is_available():
    ...     assert rushlight.cuda.get_device_properties(0).total_memory > 0
    """
    index = gpu_named(device).index
    found = gpus.runtime().getDeviceProperties(index)
    numbers = (found[key] for key in ("major", "minor", "totalGlobalMem", "multiProcessorCount"))
    return Properties(found["name"].decode(), *numbers)


def get_device_name(device: DeviceLike = None) -> str:
    """Return a GPU's model.

    >>> names = [rushlight.cuda.get_device_name(n) for n in range(rushlight.cuda.device_count())]
    """
    return get_device_properties(device).name


def get_device_capability(device: DeviceLike = None) -> tuple[int, int]:
    """Return a GPU's compute capability, such as (9, 0).

    >>> if rushlight.cuda.is_available():
    ...     major, minor = rushlight.cuda.get_device_capability()
    """
    properties = get_device_properties(device)
    return properties.major, properties.minor


def manual_seed(seed: int) -> None:
    """Seed the default generator, which all devices share. Without a GPU, do nothing.

    >>> rushlight.cuda.manual_seed(0)
    """
    if is_available():
        default_generator.manual_seed(int(seed))


def get_rng_state(device: DeviceLike = "cuda") -> Tensor:
    """Return the state of the default generator, which all devices share.

    >>> rushlight.cuda.get_rng_state().equal(rushlight.get_rng_state())
    True
    """
    return default_generator.get_state()


def set_rng_state(new_state: Tensor, device: DeviceLike = "cuda") -> None:
    """Take the default generator back to a state from `get_rng_state`.

    >>> rushlight.cuda.set_rng_state(rushlight.cuda.get_rng_state())
    """
    default_generator.set_state(new_state)


def get_rng_state_all() -> list[Tensor]:
    """Do `get_rng_state` for each GPU.

    >>> len(rushlight.cuda.get_rng_state_all()) == rushlight.cuda.device_count()
    True
    """
    return [get_rng_state(number) for number in range(device_count())]


def set_rng_state_all(new_states: Iterable[Tensor]) -> None:
    """Do `set_rng_state` for each GPU that there is.

    >>> rushlight.cuda.set_rng_state_all(rushlight.cuda.get_rng_state_all())
    """
    for number, state in zip(range(device_count()), new_states, strict=False):
        set_rng_state(state, number)


def init() -> None:
    """Raise unless there is a GPU. It is otherwise made ready when it is first used.

    >>> if rushlight.cuda.is_available():
    ...     rushlight.cuda.init()
    """
    gpu_named(None)
