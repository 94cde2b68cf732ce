"""`vmap`, and `functionalize`, which lifts its limits on writes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from .._batching.levels import Level
from .._batching.unwrapping import levels_of
from .._core import trees
from .._dispatch import overrides
from .._lazy.state import call_user, current
from .._ops.random.generator import fork_rng
from .._ops.shaping import cat
from .._prims import Tensor

Function = Callable[..., Any]


def check_randomness(randomness: str) -> None:
    if randomness not in ("error", "different", "same"):
        raise RuntimeError(
            "Only allowed values for randomness are 'error', 'different', or 'same'. Got "
            f"{randomness}"
        )


def vmap(
    func: Function,
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Function:
    """Make a function of one sample into one of a batch, which runs each op once.

    `in_dims` and `out_dims` say where the batch is in each argument and result, or None where there
    is none. Random numbers are the "same" for all samples, "different", or an "error". With
    `chunk_size`, it takes only so many samples at a time.

    >>> x = rushlight.tensor([[1.0, 2.0], [3.0, 4.0]])
    >>> rushlight.vmap(rushlight.dot, (0, None))(x, rushlight.ones(2))
    tensor([3., 7.])
    """
    check_randomness(randomness)
    if not (chunk_size is None or chunk_size > 0):
        raise ValueError(f"vmap: chunk_size should be None or greater than 0. (got {chunk_size})")
    name = f"vmap({getattr(func, '__name__', type(func).__name__)}, ...)"

    @functools.wraps(func, updated=())
    def batched(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = trees.flatten(args)
        rows = _batches_first(name, leaves, _in_dims(name, in_dims, args))
        size = _batch_size(rows)

        def run(chosen: dict[int, Tensor], count: int) -> tuple[list[Any], list[Any], Any]:
            with Level(count, randomness, is_strict=True) as level:
                given = leaves[:]
                storages: dict[Any, Any] = {}
                for number, tensor in chosen.items():
                    given[number] = level.enter(tensor, storages)
                return _left(name, level, func(*structure.unflatten(given), **kwargs), out_dims)

        if chunk_size is None or chunk_size >= size:
            results, dims, shape = run(rows, size)
        else:
            chunks = []
            for start in range(0, size, chunk_size):
                stop = min(start + chunk_size, size)
                with fork_rng(enabled=randomness == "same" and stop < size):
                    chunks.append(run({n: x[start:stop] for n, x in rows.items()}, stop - start))
            _, dims, shape = chunks[0]
            pieces = zip(dims, *[chunk[0] for chunk in chunks], strict=True)
            results = [each[0] if dim is None else cat(each) for dim, *each in pieces]
        pairs = zip(results, dims, strict=True)
        return shape.unflatten([each.movedim(0, dim) if dim else each for each, dim in pairs])

    return batched


def _in_dims(name: str, in_dims: Any, args: tuple[Any, ...]) -> list[Any]:
    if not isinstance(in_dims, int | tuple):
        raise ValueError(
            f"{name}: expected `in_dims` to be int or a (potentially nested) tuple matching the "
            f"structure of inputs, got: {type(in_dims)}"
        )
    if not args:
        raise ValueError(f"{name}: got no inputs, and keyword arguments are never mapped")
    if (dims := trees.spread(in_dims, args)) is None:
        raise ValueError(
            f"{name}: in_dims is not compatible with the structure of `inputs`: they are "
            f"{in_dims} and {trees.flatten(args)[1]}"
        )
    return dims


def _batches_first(name: str, leaves: list[Any], dims: list[Any]) -> dict[int, Tensor]:
    """Return each mapped leaf by its number, viewed with the batch as its first dimension."""
    rows = {}
    for number, (leaf, dim) in enumerate(zip(leaves, dims, strict=True)):
        if dim is None:
            continue
        if not isinstance(dim, int):
            problem = "in_dim must be either an integer dimension or None"
        elif not isinstance(leaf, Tensor):
            problem = f"the input is of type {type(leaf)}. We cannot vmap over non-Tensor arguments"
        elif not -leaf.ndim <= dim < leaf.ndim:
            problem = f"that input is a Tensor of dimensionality {leaf.ndim}"
        else:
            rows[number] = leaf.movedim(dim, 0) if dim else leaf
            continue
        raise ValueError(f"{name}: Got in_dim={dim!r} for an input but {problem}")
    return rows


def _batch_size(rows: dict[int, Tensor]) -> int:
    sizes = [each._spec.shape[0] for each in rows.values()]
    if not sizes:
        raise ValueError("vmap: Expected at least one Tensor to vmap over")
    if len(set(sizes)) > 1:
        raise ValueError(
            "vmap: Expected all tensors to have the same size in the mapped dimension, got sizes "
            f"{sizes} for the mapped dimension"
        )
    return sizes[0]


def _left(name: str, level: Level, result: Any, out_dims: Any) -> tuple[list[Any], list[Any], Any]:
    """Return the result's leaves, plain and batch first, their `out_dims`, and its structure."""
    leaves, structure = trees.flatten(result)
    is_wrapped = isinstance(result, Tensor) and isinstance(out_dims, tuple)
    if (dims := trees.spread(out_dims, (result,) if is_wrapped else result)) is None:
        raise ValueError(
            f"{name}: out_dims is not compatible with the structure of `outputs`: they are "
            f"{out_dims} and {structure}"
        )
    roots: dict[Tensor, Tensor] | None = {} if len(leaves) > 1 else None
    for number, (leaf, dim) in enumerate(zip(leaves, dims, strict=True)):
        if dim is None:
            if level in levels_of(leaf):
                raise ValueError(f"{name}: can not return a BatchedTensor when out_dim is None")
        elif not isinstance(dim, int):
            raise ValueError(
                f"{name}: `out_dims` must be an int, None or a python collection of ints, but has "
                f"{dim!r}"
            )
        elif not isinstance(leaf, Tensor):
            raise ValueError(
                f"{name}: the function must only return Tensors, got type {type(leaf)}. Did you "
                "mean to set out_dims= to None for output?"
            )
        else:
            leaves[number] = overrides.disabled(level.leave, (), (leaf, roots))
    return leaves, dims, structure


class _SavedCopies:
    """Has ops save copies, which a later write cannot spoil."""

    def pack_all(self, saved: list[Any]) -> tuple[list[Any], Function]:
        copies = [None if each is None else call_user(_copy, each) for each in saved]
        return copies, lambda tensor: tensor


def _copy(tensor: Tensor) -> Tensor:
    return tensor.detach().clone()


def functionalize(func: Function, *, remove: str = "mutations") -> Function:
    """Return a function whose writes look to other transforms as if they made new tensors.

    So it may overwrite what a gradient needs, and write batched values to tensors that it has made.

    >>> def double(x):
    ...     return rushlight.zeros(()).add_(x).add_(x)
    >>> rushlight.vmap(rushlight.func.functionalize(double))(rushlight.ones(2))
    tensor([2., 2.])
    """
    if remove not in ("mutations", "mutations_and_views"):
        raise RuntimeError(
            f"functionalize(f, remove='mutations'): received invalid argument for remove={remove}; "
            "it must be 'mutations' or 'mutations_and_views'"
        )

    @functools.wraps(func, updated=())
    def functional(*args: Any, **kwargs: Any) -> Any:
        context = current()
        hooks, levels = context.saved_hooks, [x for x in context.batches[-1:] if x.made is None]
        try:
            context.saved_hooks = hooks or _SavedCopies()
            for level in levels:
                level.made = WeakSet()
            return func(*args, **kwargs)
        finally:
            context.saved_hooks = hooks
            for level in levels:
                level.made = None

    return functional
