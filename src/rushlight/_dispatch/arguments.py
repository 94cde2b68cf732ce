"""Finds and replaces the tensors among a call's arguments or results, in tuples and lists too."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._lazy.base import Tensor

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
Run = Callable[[tuple[Any, ...], dict[str, Any]], Any]

DEEPEST = 3


def tensors_in(things: Iterable[Any], depth: int = 0) -> Iterator[Tensor]:
    for thing in things:
        if isinstance(thing, Tensor):
            yield thing
        elif isinstance(thing, tuple | list) and depth < DEEPEST:
            yield from tensors_in(thing, depth + 1)


def mapped(thing: Any, convert: Callable[[Tensor], Any], depth: int = 0) -> Any:
    """Convert each tensor. A sequence in which nothing changes is kept."""
    if isinstance(thing, Tensor):
        return convert(thing)
    if not isinstance(thing, tuple | list) or depth >= DEEPEST:
        return thing
    members = [mapped(each, convert, depth + 1) for each in thing]
    if all(new is old for new, old in zip(members, thing, strict=True)):
        return thing
    return members if isinstance(thing, list) else tuple.__new__(type(thing), members)


def with_each_tensor(
    convert: Callable[[Tensor], Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Arguments:
    positional = tuple([mapped(each, convert) for each in args])
    return positional, {name: mapped(each, convert) for name, each in kwargs.items()}


def is_bound_by_mistake(function: object, first: object) -> bool:
    """Say whether a class that is no tensor's holds an op, so that Python passed its instance.

    PyTorch's ops are built-in functions, which do not bind: after `act = torch.tanh` in a class,
    `self.act(x)` is `tanh(x)`. Only a failed call asks this, so that methods cost no more.
    """
    is_method = isinstance(first, Tensor) or "." in getattr(function, "__qualname__", "")
    return not is_method and any(
        each is function for kind in type(first).__mro__ for each in [*vars(kind).values()]
    )
