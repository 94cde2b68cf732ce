"""What the transforms ask of a function's arguments and results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._core import trees
from .._prims import Tensor

Function = Callable[..., Any]
Argnums = int | tuple[int, ...]


def chosen(
    func: Function, argnums: Argnums, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Function, Any]:
    """Return a function of just what `argnums` picks, an argument or a tuple, and that itself."""
    numbers = argnums if isinstance(argnums, tuple) else (argnums,)
    if not all(isinstance(number, int) for number in numbers):
        raise RuntimeError(f"argnums must be int or Tuple[int, ...], got: {argnums!r}")
    if not numbers:
        raise RuntimeError("argnums must be non-empty")
    for number in numbers:
        if not -len(args) <= number < len(args):
            raise RuntimeError(f"Got argnum={number}, but only {len(args)} positional inputs")
    places = [number % len(args) for number in numbers]
    if len(set(places)) < len(places):
        raise RuntimeError(f"argnums elements must be unique, got {argnums}")

    def of_chosen(given: Any) -> Any:
        own = dict(zip(places, given if isinstance(argnums, tuple) else (given,), strict=True))
        return func(*[own.get(place, each) for place, each in enumerate(args)], **kwargs)

    picked = tuple([args[place] for place in places])
    return of_chosen, picked if isinstance(argnums, tuple) else picked[0]


def with_aux(name: str, result: Any, has_aux: bool) -> tuple[Any, Any]:
    """Return a function's output, and what else it returned or None."""
    if not has_aux:
        return result, None
    if not (isinstance(result, tuple) and len(result) == 2):
        raise RuntimeError(
            f"{name}: output of function f should be a tuple: (output, aux) if has_aux is True"
        )
    return result[0], result[1]


def tensors_of(
    name: str, what: str, tree: Any, error: type[Exception] = RuntimeError
) -> tuple[list[Tensor], Any]:
    """Flatten what must be some tensors and nothing else."""
    leaves, structure = trees.flatten(tree)
    for leaf in leaves:
        if not isinstance(leaf, Tensor):
            raise error(f"{name}: Expected {what} to only contain Tensors, got {type(leaf)}")
    if not leaves:
        raise error(f"{name}: Expected {what} to have at least one Tensor")
    return leaves, structure


def matching(name: str, what: str, tree: Any, wanted: Any) -> list[Tensor]:
    """Flatten some tensors that must have a given structure."""
    leaves, structure = tensors_of(name, what, tree)
    if structure != wanted:
        raise RuntimeError(
            f"{name}: Expected {what} to have the structure {wanted}, got {structure}"
        )
    return leaves
