"""The prim that shifts elements round, by a gather that fuses with its readers or else by joins."""

from __future__ import annotations

from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._lazy.base import Tensor
from .elementwise import contiguous
from .indexing import added, scaled
from .joining import concatenate
from .routines import tensor_routine
from .structural import gather, positions
from .views import view

_SHORTEST_RUN = 32  # Of neighbours. A gather loads those of a shorter one alone.


def rolled_by_joins(input: Tensor, *, starts: Shape) -> Tensor:
    shape = input._spec.shape
    for dim, start in enumerate(starts):
        if start:
            pieces = input.narrow(dim, start, shape[dim] - start), input.narrow(dim, 0, start)
            input = concatenate(*pieces, dim=dim, spec=spec_of(input._spec.dtype, shape))
    return input


def _offsets(size: int, start: int, stride: int, trailing: int) -> Tensor:
    places = positions(size) + start
    offsets = scaled(places.where(places < size, places - size), stride)
    return view(offsets, (size, *[1] * trailing), None)


class Gathering:
    """How to roll tensors of one spec. It can be kept, and its offsets with it."""

    def __init__(self, spec: Spec, starts: Shape) -> None:
        joined, strides, self._offsets = list(starts), list(spec.strides), []
        for dim, (size, stride) in enumerate(zip(spec.shape, spec.strides, strict=True)):
            if starts[dim] and (size if stride == 1 else stride) >= _SHORTEST_RUN:
                self._offsets.append(_offsets(size, starts[dim], stride, len(starts) - dim - 1))
                joined[dim] = strides[dim] = 0
        self._joined = tuple(joined) if any(joined) else None
        self._layout = spec_of(spec.dtype, spec.shape, tuple(strides))

    def __call__(self, input: Tensor) -> Tensor:
        if self._joined is not None:
            input = rolled_by_joins(input, starts=self._joined)
        return gather(input, self._layout, added(self._offsets)) if self._offsets else input


@tensor_routine("joining", composite=lambda input, starts: Gathering(input._spec, starts)(input))
def rolled(input: Spec, *, starts: Shape) -> Spec:
    """Shift a contiguous tensor, so that each dimension begins at its start. Some are not 0."""
    return spec_of(input.dtype, input.shape)


@rolled.derivative("input")  # type: ignore[attr-defined,untyped-decorator]
def _rolled_back(grad: Tensor, starts: Shape) -> Tensor:
    pairs = zip(starts, grad._spec.shape, strict=True)
    return rolled(contiguous(grad), starts=tuple([-start % size for start, size in pairs]))


@rolled.batching  # type: ignore[attr-defined,untyped-decorator]
def _rolled_batches(batch: Shape, input: Tensor, *, starts: Shape) -> Tensor:
    return rolled(contiguous(input), starts=(0,) * len(batch) + starts)
