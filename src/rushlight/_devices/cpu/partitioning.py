"""Sorts or partitions the rows of an array with NumPy, on several threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..._backends.cpu.background import library_call
from ..._core.dtypes import Array
from ..._core.settings import settings

_FEWEST_THREADED = 1 << 17  # Elements. Starting threads takes about as long as sorting 20,000.
FEWEST_LONG = 1 << 23  # From here on, Ctrl-C should not have to wait.


def _in_threads(function: Callable[[Array], None], pieces: Sequence[Array]) -> None:
    """Call a NumPy function, which releases the interpreter's lock, on each piece."""
    if len(pieces) == 1:
        function(pieces[0])
        return
    from concurrent.futures import ThreadPoolExecutor

    try:
        with ThreadPoolExecutor(len(pieces) - 1) as executor:
            others = executor.map(function, pieces[1:])
            function(pieces[0])
            list(others)
    except RuntimeError:  # A thread could not start. Arranging a piece again does no harm.
        for piece in pieces:
            function(piece)


def _halved(row: Array, count: int) -> list[Array]:
    """Partition a row into pieces that can be sorted apart."""
    if count == 1:
        return [row]
    cut = len(row) * (count // 2) // count
    row.partition(cut)
    return _halved(row[:cut], count // 2) + _halved(row[cut:], count - count // 2)


def arrange(rows: Array, ranks: Sequence[int]) -> None:
    """Sort a contiguous array's rows in place, or only partition them at some ascending ranks."""
    matrix = rows.reshape(-1, rows.shape[-1])
    count = min(settings.threads, 2 * matrix.size // _FEWEST_THREADED) or 1

    def partition(piece: Array) -> None:
        for start, rank in zip((0, *ranks), ranks, strict=False):
            piece[:, start:].partition(rank - start)

    def work() -> None:
        if count == 1:
            pieces = [matrix]
        elif len(matrix) > 1 or ranks:
            pieces = np.array_split(matrix, min(count, len(matrix)))
        else:
            pieces = _halved(matrix[0], count)
        _in_threads(partition if ranks else np.ndarray.sort, pieces)

    library_call(work, is_long=matrix.size >= FEWEST_LONG)
