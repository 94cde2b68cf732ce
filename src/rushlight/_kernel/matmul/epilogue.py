"""Runs elementwise work on each block of a product, while that block is still in the cache."""

from __future__ import annotations

from ..builder import Builder
from ..loops import build_block
from ..nest import Nest
from ..routine import Recipe, Routine
from .grid import Grid, products


def _grid(recipe: Recipe) -> Grid:
    grid = recipe[1][0]
    assert isinstance(grid, Grid)
    return grid


def takes_epilogue(routine: Routine, columns: int) -> bool:
    """Say whether each task finishes a rectangle of a contiguous result with rows this long."""
    grid = _grid(routine.recipes[0])
    row_stride = routine.integers[grid.next_word - grid.first_word - 1]
    return len(routine.recipes) == 1 and grid.addresses[0].word == 0 and row_stride == columns


def with_epilogue(routine: Routine, first_word: int, nest: Nest) -> Recipe:
    """Return a product's recipe followed by a nest whose last axis is the product's columns.

    The product's addresses stay in the first words, and its integers move to `first_word`.
    """
    ((function, (_, *constants)),) = routine.recipes
    grid = _grid(routine.recipes[0])._replace(first_word=first_word)
    return _build, ((function, (grid, *constants)), nest)


def _build(k: Builder, product: Recipe, nest: Nest) -> None:
    function, constants = product
    columns = k.argument(nest.sizes[nest.outer[-1]].number)
    with k.tasks() as task, k.only(task):
        function(k, *constants)
        with products(k, _grid(product)) as block:
            row, column = block.start // columns, block.start % columns
            build_block(k, nest, row, block.rows.size, (column, column + block.columns.size))
