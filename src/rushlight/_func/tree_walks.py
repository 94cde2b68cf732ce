"""The functions over trees that PyTorch's `_pytree` has."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import optree

from .._core.trees import flatten as tree_flatten
from .._core.trees import options
from .tree_nodes import key_of

Test = Callable[[Any], bool] | None
Function = Callable[..., Any]


def tree_unflatten(leaves: Iterable[Any], treespec: Any) -> Any:
    if isinstance(leaves, optree.PyTreeSpec):
        leaves, treespec = treespec, leaves
    if not isinstance(treespec, optree.PyTreeSpec):
        raise TypeError(f"tree_unflatten: expected a TreeSpec, but got {type(treespec).__name__}")
    return treespec.unflatten(leaves)


def tree_leaves(tree: Any, is_leaf: Test = None) -> list[Any]:
    return tree_flatten(tree, is_leaf)[0]


def tree_iter(tree: Any, is_leaf: Test = None) -> Iterator[Any]:
    return iter(tree_leaves(tree, is_leaf))


def arg_tree_leaves(*args: Any, **kwargs: Any) -> list[Any]:
    return tree_leaves((args, kwargs))


def tree_structure(tree: Any, is_leaf: Test = None) -> Any:
    return tree_flatten(tree, is_leaf)[1]


def tree_is_leaf(tree: Any, is_leaf: Test = None) -> bool:
    return optree.tree_is_leaf(tree, is_leaf, **options())


def tree_map(func: Function, tree: Any, *rests: Any, is_leaf: Test = None) -> Any:
    return optree.tree_map(func, tree, *rests, is_leaf=is_leaf, **options())


def tree_map_(func: Function, tree: Any, *rests: Any, is_leaf: Test = None) -> Any:
    return optree.tree_map_(func, tree, *rests, is_leaf=is_leaf, **options())


def _test_for(kind: Any) -> Callable[[Any], bool]:
    if isinstance(kind, type | tuple | types.UnionType):
        return lambda leaf: isinstance(leaf, kind)
    if not callable(kind):
        raise TypeError(f"expected a type, a tuple of types or a predicate, but got {kind!r}")
    return kind  # type: ignore[no-any-return]


def map_only(type_or_types_or_pred: Any, /) -> Callable[[Function], Function]:
    is_chosen = _test_for(type_or_types_or_pred)
    return lambda func: lambda leaf: func(leaf) if is_chosen(leaf) else leaf


def tree_map_only(kind: Any, /, func: Function, tree: Any, is_leaf: Test = None) -> Any:
    return tree_map(map_only(kind)(func), tree, is_leaf=is_leaf)


def tree_map_only_(kind: Any, /, func: Function, tree: Any, is_leaf: Test = None) -> Any:
    return tree_map_(map_only(kind)(func), tree, is_leaf=is_leaf)


def tree_all(pred: Function, tree: Any, is_leaf: Test = None) -> bool:
    return all(map(pred, tree_leaves(tree, is_leaf)))


def tree_any(pred: Function, tree: Any, is_leaf: Test = None) -> bool:
    return any(map(pred, tree_leaves(tree, is_leaf)))


def tree_all_only(kind: Any, /, pred: Function, tree: Any, is_leaf: Test = None) -> bool:
    return all(map(pred, filter(_test_for(kind), tree_leaves(tree, is_leaf))))


def tree_any_only(kind: Any, /, pred: Function, tree: Any, is_leaf: Test = None) -> bool:
    return any(map(pred, filter(_test_for(kind), tree_leaves(tree, is_leaf))))


def tree_flatten_with_path(tree: Any, is_leaf: Test = None) -> tuple[list[Any], Any]:
    leaves, structure = tree_flatten(tree, is_leaf)
    paths = [tuple(map(key_of, steps)) for steps in structure.accessors()]
    return [*zip(paths, leaves, strict=True)], structure


def tree_leaves_with_path(tree: Any, is_leaf: Test = None) -> list[Any]:
    return tree_flatten_with_path(tree, is_leaf)[0]


def tree_map_with_path(func: Function, tree: Any, *rests: Any, is_leaf: Test = None) -> Any:
    paths = (path for path, _ in tree_leaves_with_path(tree, is_leaf))
    return tree_map(lambda *leaves: func(next(paths), *leaves), tree, *rests, is_leaf=is_leaf)


def keystr(kp: Iterable[Any]) -> str:
    return "".join(map(str, kp))


def key_get(obj: Any, kp: Iterable[Any]) -> Any:
    return functools.reduce(lambda node, key: key.get(node), kp, obj)
