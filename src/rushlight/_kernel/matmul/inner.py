"""The kernel for thin products whose operands both run along the depth, as in `linear`."""

from __future__ import annotations

from itertools import product as pairs

from ..._core.dtypes import int32
from ..builder import Builder, Value, Variable, fma, where
from ..casts import cast
from .grid import Grid, Product, load_wide, products
from .problem import accumulator


def inner_products(k: Builder, grid: Grid) -> None:
    """Compute a tile of dot products at a time, with vectors that run along the depth."""
    wide = accumulator(grid.addresses[0].dtype)
    with products(k, grid) as product:
        depth, columns, rows = product.depth, product.columns, product.rows
        lanes = depth.tile
        with k.loop(0, columns.size, columns.tile) as j, k.loop(0, rows.size, rows.tile) as i:
            row, column = rows.tile_start(i), columns.tile_start(j)
            tile = product._replace(a=product.a + row * rows.a, b=product.b + column * columns.b)
            places = pairs(range(rows.tile), range(columns.tile))
            sums = {place: k.variable(k.const(0, wide, lanes)) for place in places}
            whole = depth.size & -lanes
            with k.loop(0, whole, lanes) as step:
                _accumulate(tile, sums, step)
            with k.when(whole < depth.size):
                last = depth.size - lanes
                _accumulate(tile, sums, last, k.iota(lanes, int32) >= (whole - last).convert(int32))
            out = product.out + row * rows.out + column * columns.out
            for (down, across), total in sums.items():
                target = out + rows.out * down + columns.out * across
                target.store(cast(_sum_lanes(total.get()), out.dtype))


def _accumulate(
    tile: Product, sums: dict[tuple[int, int], Variable], step: Value, fresh: Value | None = None
) -> None:
    """Add one vector of products to each sum, or only the lanes that are `fresh`."""
    depth, columns, rows = tile.depth, tile.columns, tile.rows
    rights = [
        load_wide(tile.b + columns.b * line + step * depth.b, depth.tile, depth.b)
        for line in range(columns.tile)
    ]
    for down in range(rows.tile):
        left = load_wide(tile.a + rows.a * down + step * depth.a, depth.tile, depth.a)
        for across, right in enumerate(rights):
            total = sums[down, across]
            added = fma(left, right, total.get())
            total.set(added if fresh is None else where(fresh, added, total.get()))


def _sum_lanes(vector: Value) -> Value:
    while vector.lanes > 1:
        half = vector.lanes // 2
        vector = vector.shuffle(range(half)) + vector.shuffle(range(half, 2 * half))
    return vector
