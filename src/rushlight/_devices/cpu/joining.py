"""Joins with NumPy where a kernel has nothing to fuse, or each piece would need its own."""

from __future__ import annotations

import itertools
from functools import cache, partial

import numpy as np

from ..._core.dtypes import Array
from ..._core.layout import Shape
from ..._core.settings import settings
from ..._core.spec import Spec
from ..._lazy.base import Tensor
from ..._prims.assembly import MOST_FUSED, assembly_call
from ..._prims.calls import Call
from ..._prims.joining import by_assembly, regions_of
from ..._prims.rolling import Gathering, rolled_by_joins
from ..._prims.routines import Composite, Runner
from .arrays import any_pending
from .stand_in_runners import StandInRunner

_SMALL_WORKS_PER_PLAN = 8  # What NumPy copies in the time that deferring would take.
_SMALL_WORKS_PER_LAUNCH = 64  # And in the time that a kernel for each piece takes to set up.
_SHORTEST_QUICK_RUN = 16  # NumPy is slow to interleave shorter ones.
_LONGEST_KEPT = 2048  # Of the dimensions whose offsets a roll keeps between calls.


class _Joiner(StandInRunner):
    def __init__(self, pieces: tuple[Spec, ...], dim: int, spec: Spec) -> None:
        @cache
        def twin() -> Call:
            regions = regions_of(pieces, dim, spec)
            return assembly_call(spec, pieces, tuple(regions), spec)

        fill = _stack_last if dim == len(pieces[0].shape) else partial(_concatenate, dim)
        can_be_step = all(piece.numel for piece in set(pieces)) and not spec.dtype.is_complex
        super().__init__(fill, spec, twin if can_be_step else None)
        self._by_assembly = partial(by_assembly, dim=dim, spec=spec)

    def __call__(self, *pieces: Tensor) -> Tensor:
        if len(pieces) <= MOST_FUSED and any_pending(pieces):
            return self.twin().run([*pieces]) if self.twin else self._by_assembly(*pieces)
        return StandInRunner.__call__(self, *pieces)


def _concatenate(dim: int, *arrays: Array) -> None:
    np.concatenate(arrays[:-1], dim, arrays[-1])


def _stack_last(*arrays: Array) -> None:
    *pieces, out = arrays
    for place, piece in enumerate(pieces):
        out[..., place] = piece


def concatenate(*pieces: Spec, dim: int, spec: Spec, result: Spec) -> Runner | None:
    if len(pieces) > MOST_FUSED:
        works = _SMALL_WORKS_PER_LAUNCH * len(pieces)
    elif spec.dtype.is_complex:
        return None
    else:
        run = spec.shape[dim] * spec.strides[dim] // len(pieces)
        works = _SMALL_WORKS_PER_PLAN if run >= _SHORTEST_QUICK_RUN else 1
    return _Joiner(pieces, dim, spec) if spec.numel < works * settings.small else None


def rolled(input: Spec, *, starts: Shape, result: Spec) -> Runner | None:
    if input.numel < settings.small:
        return Composite(rolled_by_joins, starts=starts)
    longest = max(itertools.compress(input.shape, starts))
    return Gathering(input, starts) if longest <= _LONGEST_KEPT else None
