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
