"""Nested tuples, lists and dictionaries, and the classes registered as such. None is a leaf."""

from __future__ import annotations

import atexit
import contextlib
import functools
from collections.abc import Callable
from typing import Any

NAMESPACE = "rushlight"


@functools.cache
def options() -> dict[str, Any]:
    """Return the keywords that make optree see trees as PyTorch does."""
    import optree

    for_good = contextlib.ExitStack()
    for_good.enter_context(optree.dict_insertion_ordered(True, namespace=NAMESPACE))
    atexit.register(for_good.close)
    return {"none_is_leaf": True, "namespace": NAMESPACE}


def flatten(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> tuple[list[Any], Any]:
    """Return the leaves, and a structure that can `unflatten` others in their place."""
    import optree

    return optree.tree_flatten(tree, is_leaf, **options())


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
