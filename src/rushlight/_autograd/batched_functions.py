"""A `Function` that is given batched tensors."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._batching.levels import Level, only
from .._batching.unwrapping import levels_of, merged
from .._core import trees
from .._lazy.state import Context
from .._prims import Tensor


class VmapInfo(NamedTuple):
    batch_size: int
    randomness: str


def level_for_rule(function: Any, args: tuple[Any, ...]) -> Level | None:
    """Return the innermost level that the arguments have, if the class's `vmap` is to see to it."""
    levels = merged(map(levels_of, trees.flatten(args)[0]))
    has_rule = hasattr(function, "vmap")
    if levels and has_rule and function.generate_vmap_rule:
        raise RuntimeError(
            f"You tried to vmap over {function.__name__}, but it has both generate_vmap_rule=True "
            "and an overridden vmap staticmethod; keep one of them"
        )
    if not (has_rule or function.generate_vmap_rule) and any(each.is_strict for each in levels):
        raise RuntimeError(
            f"You tried to vmap over {function.__name__}, but it does not have vmap support. Give "
            "it a vmap staticmethod, or set generate_vmap_rule=True"
        )
    return levels[-1] if levels and has_rule else None


def is_differentiated_inside(context: Context, level: Level) -> bool:
    """If so, a `Function`'s own derivatives apply. If not, those of what its `vmap` calls do."""
    return any(level in each.batches for each in (*context.transforms, *context.levels))


def by_rule(context: Context, function: Any, level: Level, args: tuple[Any, ...]) -> Any:
    in_dims = trees.mapped(lambda each: 0 if level in levels_of(each) else None, args)
    plain = trees.mapped(lambda each: level.leave(each) if level in levels_of(each) else each, args)
    with only(tuple([each for each in context.batches if each is not level])):
        found = function.vmap(VmapInfo(level.size, level.randomness), in_dims, *plain)
    if not (isinstance(found, tuple) and len(found) == 2):
        raise RuntimeError(
            f"Expected the vmap staticmethod of {function.__name__} to have two returns, an output "
            "and out_dims"
        )
    (results, structure), dims = trees.flatten(found[0]), trees.spread(found[1], found[0])
    if dims is None:
        raise RuntimeError(
            f"The vmap staticmethod of {function.__name__} returned an incompatible (output, "
            f"out_dims) tuple: the output is {structure}, and out_dims is {found[1]}"
        )
    for number, (result, dim) in enumerate(zip(results, dims, strict=True)):
        if dim is not None and isinstance(result, Tensor):
            results[number] = level.enter(result.movedim(dim, 0) if dim else result)
    return structure.unflatten(results)
