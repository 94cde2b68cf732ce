"""The kinds of node in a tree, and the paths through them, as PyTorch's `_pytree` shows them."""

from __future__ import annotations

import collections
import dataclasses
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import optree

from .._core.layout import Size
from .._core.trees import NAMESPACE, options


@dataclasses.dataclass(frozen=True)
class SequenceKey:
    idx: int

    def __str__(self) -> str:
        return f"[{self.idx!r}]"

    def get(self, sequence: Any) -> Any:
        return sequence[self.idx]


@dataclasses.dataclass(frozen=True)
class MappingKey:
    key: Any

    def __str__(self) -> str:
        return f"[{self.key!r}]"

    def get(self, mapping: Any) -> Any:
        return mapping[self.key]


@dataclasses.dataclass(frozen=True)
class GetAttrKey:
    name: str

    def __str__(self) -> str:
        return f".{self.name}"

    def get(self, obj: Any) -> Any:
        return getattr(obj, self.name)


def key_of(step: optree.PyTreeEntry) -> Any:
    if isinstance(step, optree.NamedTupleEntry):
        return GetAttrKey(step.field)
    if hasattr(step.entry, "get") and step.kind is optree.PyTreeKind.CUSTOM:
        return step.entry
    return (MappingKey if isinstance(step, optree.MappingEntry) else SequenceKey)(step.entry)


class NodeDef(NamedTuple):
    type: Any
    flatten_fn: Callable[[Any], tuple[list[Any], Any]]
    unflatten_fn: Callable[[Iterable[Any], Any], Any]
    flatten_with_keys_fn: Callable[[Any], Any] | None = None


def _list_flatten(node: Iterable[Any]) -> tuple[list[Any], None]:
    return [*node], None


def _list_flatten_with_keys(node: Iterable[Any]) -> tuple[list[Any], None]:
    return [(SequenceKey(place), value) for place, value in enumerate(node)], None


def _list_unflatten(values: Iterable[Any], context: None) -> list[Any]:
    return [*values]


def _dict_flatten(node: dict[Any, Any]) -> tuple[list[Any], list[Any]]:
    return [*node.values()], [*node]


def _dict_flatten_with_keys(node: dict[Any, Any]) -> tuple[list[Any], list[Any]]:
    return [(MappingKey(key), value) for key, value in node.items()], [*node]


def _dict_unflatten(values: Iterable[Any], context: list[Any]) -> dict[Any, Any]:
    return dict(zip(context, values, strict=True))


def _built_in(kind: Any, flatten: Any, unflatten: Any) -> tuple[Any, NodeDef]:
    return kind, NodeDef(kind, flatten, unflatten)


SUPPORTED_NODES: dict[Any, NodeDef] = dict(
    [
        _built_in(tuple, _list_flatten, lambda values, _: tuple(values)),
        _built_in(list, _list_flatten, _list_unflatten),
        _built_in(collections.deque, lambda node: ([*node], node.maxlen), collections.deque),
        _built_in(
            collections.namedtuple,
            lambda node: ([*node], type(node)),
            lambda values, kind: kind._make(values),
        ),
        _built_in(dict, _dict_flatten, _dict_unflatten),
        _built_in(
            collections.OrderedDict,
            _dict_flatten,
            lambda values, keys: collections.OrderedDict(_dict_unflatten(values, keys)),
        ),
        _built_in(
            collections.defaultdict,
            lambda node: ([*node.values()], [node.default_factory, [*node]]),
            lambda values, made: collections.defaultdict(made[0], _dict_unflatten(values, made[1])),
        ),
    ]
)


def _get_node_type(tree: Any) -> Any:
    is_plain = type(tree) not in SUPPORTED_NODES and optree.is_namedtuple_instance(tree)
    return collections.namedtuple if is_plain else type(tree)


def register_pytree_node(
    cls: type,
    flatten_fn: Callable[[Any], tuple[list[Any], Any]],
    unflatten_fn: Callable[[Iterable[Any], Any], Any],
    *,
    flatten_with_keys_fn: Callable[[Any], Any] | None = None,
    **for_export: object,
) -> None:
    """Make a class a container, for `torch.func` too."""
    if cls in SUPPORTED_NODES:
        raise ValueError(f"{cls} is already registered as pytree node.")

    def flatten(node: Any) -> Any:
        if flatten_with_keys_fn is None:
            return flatten_fn(node)
        pairs, context = flatten_with_keys_fn(node)
        return [child for _, child in pairs], context, [key for key, _ in pairs]

    optree.register_pytree_node(
        cls, flatten, lambda context, values: unflatten_fn([*values], context), namespace=NAMESPACE
    )
    SUPPORTED_NODES[cls] = NodeDef(cls, flatten_fn, unflatten_fn, flatten_with_keys_fn)


# As in PyTorch, it comes back as a tuple, since a map may put anything in it.
register_pytree_node(Size, *SUPPORTED_NODES[tuple][1:3])


def register_dataclass(
    cls: Any, *, field_names: Sequence[str] | None = None, **for_export: object
) -> None:
    """Make a dataclass a container of its fields. One that is None has no leaf."""
    names = field_names or [field.name for field in dataclasses.fields(cls) if field.init]

    def flatten_with_keys(node: Any) -> Any:
        held = [name for name in names if getattr(node, name) is not None]
        return [(GetAttrKey(name), getattr(node, name)) for name in held], held

    def flatten(node: Any) -> Any:
        pairs, held = flatten_with_keys(node)
        return [*map(operator.itemgetter(1), pairs)], held

    def unflatten(values: Iterable[Any], held: list[str]) -> Any:
        return cls(**dict.fromkeys(names) | _dict_unflatten(values, held))

    register_pytree_node(cls, flatten, unflatten, flatten_with_keys_fn=flatten_with_keys)


class _Structure(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, optree.PyTreeSpec) and (cls is TreeSpec or instance.is_leaf())


class TreeSpec(metaclass=_Structure):
    """Builds one of optree's structures, all of which count as its instances."""

    def __new__(cls, type: Any = None, context: Any = None, children_specs: Any = ()) -> Any:
        if type is None:
            return optree.treespec_leaf(**options())
        node = SUPPORTED_NODES[type].unflatten_fn(children_specs, context)
        return optree.treespec_from_collection(node, **options())


class LeafSpec(TreeSpec):
    """Builds the structure of a leaf."""
