"""Nested tuples, lists and dictionaries, and any other class that optree knows. None is a leaf."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def flatten(tree: Any) -> tuple[list[Any], Any]:
    """Return the leaves, and a structure that can `unflatten` others in their place."""
    import optree

    return optree.tree_flatten(tree, none_is_leaf=True)


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    leaves, structure = flatten(tree)
    return structure.unflatten([function(leaf) for leaf in leaves])


def spread(prefix: Any, tree: Any) -> list[Any] | None:
    """Return for each leaf of a tree the leaf of `prefix` that is at or above it, if they match."""
    values, structure = flatten(prefix)
    try:
        branches = structure.flatten_up_to(tree)
    except ValueError:
        return None
    pairs = zip(values, branches, strict=True)
    return [value for value, branch in pairs for _ in flatten(branch)[0]]
