"""Storages whose float32 elements are kept quantized.

Such a storage's value counts as pending for ever, so that no shortcut looks for its memory. Each
step that reads it gets a decoding step of its own, which fuses like a load.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from .._core.dtypes import DType, float32, int64
from .._core.spec import Spec, spec_of
from .._kernel.primitives import Primitive
from .._kernel.quantized.schemes import Scheme
from .._schedule.steps import Decode, Step, number_of
from .base import Tensor, Value, holding, over
from .device import DeviceInterface
from .state import untraceable

_NEVER_RUN = Step("quantized", spec_of(float32, ()), (), 0)


@lru_cache(maxsize=1 << 12)
def _decoder(scheme: Scheme, count: int, parts: tuple[DType, ...]) -> Decode:
    # The parts count as one element each: only the decoder knows where it reads them.
    operands = [spec_of(dtype, (count,), (0,)) for dtype in parts]
    spec = spec_of(float32, (count,))
    integers = [number_of(int64)] * scheme.integers
    return Decode(f"decode {scheme.name}", spec, (*operands, *integers), 1, scheme)


class Packed(ABC):
    """All the elements of a storage. `parts` are plain, flat tensors that are always ready."""

    scheme: Scheme
    parts: tuple[Tensor, ...]
    integers: tuple[int, ...]  # For a channel scheme, the run and the number of channels.
    numel: int
    kind: Any  # All that an op can tell about it, unless it asks for the storage itself.
    device: DeviceInterface

    @abstractmethod
    def write(
        self, target: Tensor, source: Tensor, offsets: Tensor | None, combine: Primitive | None
    ) -> None:
        """Do what `scatter` does, or `assign` if there are no offsets."""

    @abstractmethod
    def copied(self, tensor: Tensor) -> Tensor:
        """Return a quantized copy of a dense view that has elements."""

    @abstractmethod
    def with_each_part(self, convert: Callable[[Tensor], Tensor]) -> Packed:
        """Return the same elements, in what a function makes of each tensor that holds them."""

    def tensor(self, spec: Spec, offset: int = 0) -> Tensor:
        """Return a view of a new storage that holds these elements."""
        untraceable()
        value = Value()
        value.step, value.packed, value.nbytes = _NEVER_RUN, self, self.numel * float32.itemsize
        value.device = self.device
        return over(holding(value, spec)._storage, spec, offset)

    def decoded(self, tensor: Tensor, *, is_whole: bool = False) -> Tensor:
        """Return a view's floats, pending and with its strides, from the span that it covers."""
        spec, itemsize = tensor._spec, tensor._spec.dtype.itemsize
        # A view of another type may start inside an element, so keep its alignment.
        grain = max(itemsize // float32.itemsize, 1)
        first = (tensor._offset + spec.low) * itemsize // float32.itemsize // grain * grain
        stop = -(-(tensor._offset + spec.high) * itemsize // float32.itemsize)
        if is_whole:
            first, stop = 0, self.numel
        types = tuple([part._spec.dtype for part in self.parts])
        step = _decoder(self.scheme, stop - first, types)
        span = self.device.run(step, [*self.parts, first, *self.integers])
        return over(span._storage, spec, tensor._offset - first * float32.itemsize // itemsize)


def unpacked(tensor: Tensor) -> Tensor:
    """Return the tensor itself, or its floats with the same strides if it is quantized."""
    packed = tensor._storage.value.packed
    return tensor if packed is None else packed.decoded(tensor)
