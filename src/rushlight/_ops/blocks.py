"""Cuts work into blocks, so that what an op needs on the way stays small."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from .._core.layout import Shape


def blocks(shape: Shape, most: int) -> Iterator[tuple[slice, ...]]:
    """Cut a non-empty shape into even row-major blocks of at most `most` elements, or of one."""
    lengths: list[int] = []
    for size in reversed(shape):
        count = -(-size // max(most, 1))
        lengths.insert(0, -(-size // count))
        most //= size
    cuts = [
        [slice(start, start + length) for start in range(0, size, length)]
        for size, length in zip(shape, lengths, strict=True)
    ]
    return itertools.product(*cuts)
