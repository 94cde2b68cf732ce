"""The prims behind random numbers. Only `draw` touches a generator; the rest are pure."""

from __future__ import annotations

import ctypes

from .._core.dtypes import int64
from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._kernel.distributions import Sampler
from .._kernel.primitives import ADD
from .._lazy.base import Tensor
from .elementwise import apply
from .routines import tensor_routine
from .structural import assemble, positions
from .views import view, view_with

_PERIOD = 1 << 64


class RandomStream:
    """A key, and the counter of its next block. They are in memory, where a kernel can draw."""

    def __init__(self) -> None:
        self.words = (ctypes.c_int64 * 2)()

    def tell(self) -> tuple[int, int]:
        """Return the key and the counter, unsigned."""
        key, counter = self.words[:]
        return key % _PERIOD, counter % _PERIOD

    def seek(self, key: int, counter: int) -> None:
        self.words[:] = [key, counter]

    def take(self, blocks: int) -> tuple[int, int]:
        """Return the key and the first of some counters."""
        words = self.words
        # Threads change only at a call or a loop, so none can draw in the middle of this.
        key, first, words[1] = words[0], words[1], words[1] + blocks
        return key, first


@tensor_routine("random")
def draw(*parameters: type[int], stream: RandomStream, blocks: int) -> Spec:
    """Take some blocks. Return their key and first counter, followed by a sampler's parameters."""
    return spec_of(int64, (2 + len(parameters),))


def _by_blocks(drawn: Tensor, *, sampler: Sampler, spec: Spec) -> Tensor:
    count, dtype = sampler.count, spec.dtype
    blocks, spare = divmod(spec.numel, count)
    # As views of one tensor, these are the same operands to every primitive; numbers would not be.
    key, first, *parameters = (view(drawn, (), (), n) for n in range(drawn._spec.numel))
    counters = apply(ADD, positions(blocks), first)
    pieces = [apply(primitive, key, counters, *parameters) for primitive in sampler.primitives]
    regions = [(spec_of(dtype, (blocks,), (count,)), number) for number in range(count)]
    if spare:
        pieces.append(apply(sampler.any_of, positions(spare), key, first, blocks, *parameters))
        regions.append((spec_of(dtype, (spare,)), blocks * count))
    return view_with(assemble(spec_of(dtype, (spec.numel,)), pieces, regions), spec)


@tensor_routine("random", composite=_by_blocks)
def sample(drawn: Spec, *, sampler: Sampler, spec: Spec) -> Spec:
    """Return the samples of what `draw` gave, in the memory order of a dense spec with elements."""
    return spec


@tensor_routine("random")
def permutation(bits: Spec) -> Spec:
    """Return the positions of a vector of random int64, which has elements, in a random order."""
    return spec_of(int64, bits.shape)


@permutation.batching  # type: ignore[attr-defined,untyped-decorator]
def _permute_batches(batch: Shape, bits: Tensor) -> Tensor:
    return bits.argsort()
