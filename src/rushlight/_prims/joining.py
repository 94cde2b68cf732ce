"""The prims that join tensors, or arrays, along a dimension."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from .._core import dtypes
from .._core.device import CPU
from .._core.dtypes import Array
from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._lazy.base import Tensor, holding
from .._lazy.device import interface_of
from .assembly import Region
from .batches import expanded, stacked
from .calls import prim
from .memory import moved, op_device
from .routines import tensor_routine
from .structural import assemble


def regions_of(pieces: Sequence[Spec], dim: int, spec: Spec) -> list[Region]:
    """Return where `concatenate` puts each piece."""
    strides, is_stack = spec.strides, dim == len(pieces[0].shape)
    lengths = [1 if is_stack else piece.shape[dim] for piece in pieces]
    return [
        (spec_of(spec.dtype, piece.shape, strides[: len(piece.shape)]), start * strides[dim])
        for piece, start in zip(pieces, accumulate(lengths, initial=0), strict=False)
    ]


def by_assembly(*pieces: Tensor, dim: int, spec: Spec) -> Tensor:
    return assemble(spec, pieces, regions_of([piece._spec for piece in pieces], dim, spec))


@tensor_routine("joining", composite=by_assembly)
def concatenate(*pieces: Spec, dim: int, spec: Spec) -> Spec:
    """Join tensors along `dim`, which may be a new last one, into a dense spec of their type."""
    return spec


@concatenate.batching  # type: ignore[attr-defined,untyped-decorator]
def _concatenate_batches(batch: Shape, *pieces: Tensor, dim: int, spec: Spec) -> Tensor:
    whole = [expanded(piece, batch) for piece in pieces]
    return concatenate(*whole, dim=len(batch) + dim, spec=stacked(spec, batch))


@prim(is_replayable=False)
def from_arrays(arrays: Sequence[Array], spec: Spec) -> Tensor:
    """Return a contiguous tensor that holds arrays of its type and one shape, one after another."""
    host = interface_of(CPU)
    result = holding(host.allocate(spec.nbytes), spec)
    if spec.numel:
        rows = host.read(result).view(dtypes.to_numpy(spec.dtype))
        np.stack(arrays, out=rows.reshape(len(arrays), *arrays[0].shape))
    return moved(result, op_device())
