"""The state behind random numbers: a seed, and how many blocks it has given."""

from __future__ import annotations

import contextlib
import os
import struct
from collections.abc import Iterable, Iterator
from operator import index
from typing import Any

import numpy as np

from ..._core.device import DeviceLike, available_device
from ..._core.dtypes import uint8
from ..._dispatch import op
from ..._dispatch.signatures import constant_classes
from ..._prims import Tensor, array_of, from_array, untraceable
from ..._prims.random import RandomStream

__all__ = [
    "Generator",
    "default_generator",
    "get_rng_state",
    "initial_seed",
    "manual_seed",
    "seed",
    "set_rng_state",
]

_STATE = struct.Struct("<2Q")
_PERIOD = 1 << 64
_FIRST_SEED = 67280421310721  # What a new generator reports in PyTorch.


class Generator:
    """A stream of random numbers of its own. A new one always starts from the same seed.

    >>> first, second = (rushlight.Generator().manual_seed(7) for _ in range(2))
    >>> rushlight.rand(3, generator=first).equal(rushlight.rand(3, generator=second))
    True
    """

    def __init__(self, device: DeviceLike = "cpu") -> None:
        self.device = available_device(device)
        self._stream = RandomStream()
        self._stream.seek(_FIRST_SEED, 0)

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self).copy()
        state["_seed"], state["_counter"] = state.pop("_stream").tell()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _stream=RandomStream())
        self._stream.seek(vars(self).pop("_seed"), vars(self).pop("_counter"))

    @op(integers_vary=True)
    def manual_seed(self, seed: int) -> Generator:
        """Start the stream of this seed from its beginning, and return the generator.

        >>> rushlight.Generator().manual_seed(7).initial_seed()
        7
        """
        if not hasattr(seed, "__index__"):
            raise RuntimeError(f"the seed must be an integer, not {seed!r}")
        if not -_PERIOD // 2 <= index(seed) < _PERIOD:
            raise ValueError(f"the seed must be from -2**63 to 2**64 - 1, but is {seed}")
        self._stream.seek(index(seed), 0)
        return self

    def seed(self) -> int:
        """Take a new seed from the operating system, and return it.

        >>> generator = rushlight.Generator()
        >>> generator.seed() == generator.initial_seed()
        True
        """
        return self.manual_seed(int.from_bytes(os.urandom(8)) >> 1).initial_seed()

    def initial_seed(self) -> int:
        """Return the seed.

        >>> rushlight.Generator().manual_seed(-1).initial_seed() == 2**64 - 1
        True
        """
        return self._stream.tell()[0]

    @op
    def get_state(self) -> Tensor:
        """Return the seed and the position in its stream, as a tensor of bytes.

        >>> rushlight.Generator().get_state().shape
        torch.Size([16])
        """
        untraceable()
        return from_array(np.frombuffer(_STATE.pack(*self._stream.tell()), np.uint8))

    @op
    def set_state(self, new_state: Tensor) -> Generator:
        """Go back to a state from `get_state`, and return the generator.

        >>> state = rushlight.Generator().manual_seed(7).get_state()
        >>> rushlight.Generator().set_state(state).initial_seed()
        7
        """
        spec = new_state._spec
        if spec.dtype is not uint8:
            raise TypeError(f"a state is a tensor of {uint8}, not {spec.dtype}")
        if spec.numel != _STATE.size:
            raise RuntimeError(f"a state has {_STATE.size} bytes, but this has {spec.numel}")
        self._stream.seek(*_STATE.unpack(array_of(new_state).tobytes()))
        return self

    def clone_state(self) -> Generator:
        """Return a new generator that is at the same place in the same stream.

        >>> rushlight.Generator().manual_seed(7).clone_state().initial_seed()
        7
        """
        return Generator(self.device).set_state(self.get_state())


constant_classes.add(Generator)  # A trace holds its stream, and not where that has got to.
default_generator = Generator()
default_generator.seed()


def stream_of(generator: Generator | None) -> RandomStream:
    if generator is not None and not isinstance(generator, Generator):
        raise TypeError(f"generator must be a Generator, not {type(generator).__name__}")
    return (default_generator if generator is None else generator)._stream


def manual_seed(seed: int) -> Generator:
    """Seed the default generator, and return it. Until then, each process has a seed of its own.

    >>> rushlight.manual_seed(7).initial_seed()
    7
    """
    return default_generator.manual_seed(int(seed))


def seed() -> int:
    """Give the default generator a new seed from the operating system, and return it.

    >>> rushlight.seed() == rushlight.initial_seed()
    True
    """
    return default_generator.seed()


def initial_seed() -> int:
    """Return the default generator's seed.

    >>> _ = rushlight.manual_seed(7)
    >>> rushlight.initial_seed()
    7
    """
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """Return the default generator's state.

    >>> rushlight.get_rng_state().dtype
    torch.uint8
    """
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Take the default generator back to a state from `get_rng_state`.

    >>> state, first = rushlight.get_rng_state(), rushlight.rand(3)
    >>> rushlight.set_rng_state(state)
    >>> rushlight.rand(3).equal(first)
    True
    """
    default_generator.set_state(new_state)


@contextlib.contextmanager
def fork_rng(
    devices: Iterable[DeviceLike] | None = None,
    enabled: bool = True,
    _caller: str = "fork_rng",
    _devices_kw: str = "devices",
    device_type: str | None = None,
) -> Iterator[None]:
    """Put the default generator back as it was when the block ends. All devices share that one.

    >>> with rushlight.random.fork_rng():
    ...     first = rushlight.rand(3)
    >>> rushlight.rand(3).equal(first)
    True
    """
    state = get_rng_state()
    try:
        yield
    finally:
        if enabled:
            set_rng_state(state)
