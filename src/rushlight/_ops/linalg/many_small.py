"""LAPACK's steps on a whole batch of small matrices at once, where NumPy has no loop for them."""

from __future__ import annotations

import numpy as np

from ..._core.dtypes import Array


def _batch_last(matrices: Array) -> Array:
    """Copy with the batch innermost, so that each step is a long loop."""
    return np.moveaxis(matrices, (-2, -1), (0, 1)).copy()


def _batch_first(matrices: Array) -> Array:
    return np.moveaxis(matrices, (0, 1), (-2, -1))


def substitute(a: Array, b: Array, upper: bool, is_unit: bool) -> Array:
    """Solve triangular systems, as `trsm` does."""
    a, x = np.moveaxis(a, (-2, -1), (0, 1)), _batch_last(b)
    for row in reversed(range(len(a))) if upper else range(len(a)):
        if not is_unit:
            x[row] /= a[row, row]
        rest = slice(row) if upper else slice(row + 1, None)
        x[rest] -= a[rest, row, None] * x[row]
    return _batch_first(x)


def _reflect(block: Array, tail: Array, scale: Array) -> None:
    """Multiply in place by `1 - scale * v @ v.H`, where `v` is a one followed by `tail`."""
    projection = scale * (block[0] + (tail.conj()[:, None] * block[1:]).sum(0))
    block[0] -= projection
    block[1:] -= tail[:, None] * projection


def find_reflectors(a: Array) -> tuple[Array, Array]:
    """Factor as `geqrf` does."""
    packed, scales = _batch_last(a), []
    for step in range(min(a.shape[-2:])):
        head, tail = packed[step, step], packed[step + 1 :, step]
        tail_norm = np.hypot.reduce(abs(tail), 0, initial=0)
        is_done = (tail_norm == 0) & (head.imag == 0)
        pivot = -np.copysign(np.hypot(abs(head), tail_norm), head.real)
        scales.append(np.where(is_done, 0, 1 - head / pivot))
        tail[...] = np.where(is_done, 0, tail / pivot / -scales[-1])
        head[...] = np.where(is_done, head, pivot)
        _reflect(packed[step:, step + 1 :], tail, scales[-1].conj())
    return _batch_first(packed), np.stack(scales, -1)


def expand_reflectors(packed: Array, scales: Array, columns: int) -> Array:
    """Return this many columns of `Q`, as `orgqr` does."""
    identity = np.eye(packed.shape[-2], columns, dtype=packed.dtype)
    q = _batch_last(np.broadcast_to(identity, packed.shape[:-2] + identity.shape))
    packed = _batch_last(packed)
    for step in reversed(range(scales.shape[-1])):
        _reflect(q[step:, step:], packed[step + 1 :, step], scales[..., step])
    return _batch_first(q)
