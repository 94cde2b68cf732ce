"""A fused loop nest, described without its sizes. Equal nests share one compiled kernel.

Axes are numbered. A term belongs in the outermost loop that binds all its axes, which is all that
row fusion is: a row's sum has the row's axis alone, so it is computed before the loop over columns.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from .._core.dtypes import DType
from .primitives import Primitive


class Word(NamedTuple):
    """An integer that is read from the argument block."""

    number: int


class Index(NamedTuple):
    """An offset plus a multiple of each axis's position. Only small strides are literal."""

    offset: Word
    strides: tuple[tuple[int, int | Word], ...]


class Term(NamedTuple):
    """One value. `inputs` are the numbers of earlier terms, and `axes` are those it varies with.

    | op | inputs | attr |
    | --- | --- | --- |
    | `scalar` | | its word |
    | `index` | | an `Index` |
    | `load` | nothing, or a further offset | the pointer's word or a `Source`, an `Index` |
    | `cast` | the operand | |
    | `apply` | the operands | a `Primitive` |
    | `reduce` | the state's members, then perhaps a limit on the size | axis, `Reduction` |
    | `keep` | what to write to scratch, all along an axis | axis, `Word` of its byte offset |
    | `recall` | a `keep`, to read at its axis's position | |
    """

    op: str
    dtype: DType
    inputs: tuple[int, ...]
    attr: Any
    axes: frozenset[int]


LOOPS = ("reduce", "keep")


@dataclass(frozen=True)
class Store:
    """Writes terms to consecutive elements, inside the first `depth` outer loops."""

    pointer: int
    index: Index
    values: tuple[int, ...]
    depth: int
    scatter: int | None  # A term that gives a further offset.
    combine: Primitive | None  # Applied to the old element and the new one.


class Nest(NamedTuple):
    """One stage of a kernel.

    The first `row_axes` outer axes are numbered through as rows. A task is some rows, and some
    positions of the `tiled` axis; `tiling` is the first of three words: rows per task, positions
    per tile, and tiles per row.
    """

    terms: tuple[Term, ...]
    stores: tuple[Store, ...]
    sizes: tuple[Word, ...]
    outer: tuple[int, ...]
    row_axes: int
    tiled: int | None
    tiling: int
    wide: frozenset[int]  # Axes that fill the lanes although there are loops inside them.
    short: frozenset[int]  # Reduced axes that are too short for a float sum to need blocks.
    lanes: int
    tail_lanes: int
    is_masked_throughout: bool  # Whether its outer loops need no tails, which halves their code.
