"""`utils._pytree`, beside PyTorch's."""

import collections
import dataclasses

import pytest
import torch
import torch.utils._pytree as theirs

import rushlight
import rushlight.utils._pytree as ours

Point = collections.namedtuple("Point", "x y")


@dataclasses.dataclass
class Pair:
    first: object
    second: object


for pytree in (ours, theirs):
    pytree.register_dataclass(Pair)

TREE = {
    "z": [1, None, (2.5,)],
    "a": Point(3, collections.OrderedDict(b=4, a=collections.deque([5]))),
    7: Pair(collections.defaultdict(list, q=6, p="7"), None),
}


def rebuilt(pytree, tree):
    """Take a tree apart by the table of nodes, as Lightning does."""
    node = pytree.SUPPORTED_NODES.get(kind := pytree._get_node_type(tree))
    if node is None:
        return pytree.treespec_leaf()
    children, context = node.flatten_fn(tree)
    return pytree.TreeSpec(kind, context, [rebuilt(pytree, each) for each in children])


@pytest.mark.parametrize(
    "use",
    [
        lambda p: p.tree_leaves(TREE),
        lambda p: p._list_unflatten(*p._list_flatten(TREE["z"])),
        lambda p: p._list_flatten_with_keys(TREE["z"]),
        lambda p: p.tree_leaves(TREE, lambda node: isinstance(node, tuple)),
        lambda p: p.tree_unflatten(range(8), p.tree_structure(TREE)),
        lambda p: p.tree_unflatten(range(8), rebuilt(p, TREE)),
        lambda p: p.tree_map(lambda a, b: (a, b), TREE, TREE),
        lambda p: p.tree_map_only(int | float, float, TREE),
        lambda p: (p.tree_any(callable, TREE), p.tree_all_only(int, bool, TREE)),
        lambda p: p.tree_map_with_path(lambda path, _: p.keystr(path), TREE),
        lambda p: [p.key_get(TREE, path) for path, _ in p.tree_leaves_with_path(TREE)],
        lambda p: [p.tree_structure(TREE).num_leaves, isinstance(rebuilt(p, TREE), p.TreeSpec)],
    ],
)
def test_trees_are_as_pytorchs(use):
    assert repr(use(ours)) == repr(use(theirs))


def test_a_size_is_a_container():
    assert ours.tree_map(str, rushlight.Size([2])) == theirs.tree_map(str, torch.Size([2]))


def test_transforms_go_into_registered_classes():
    pair = Pair(rushlight.tensor(2.0), rushlight.tensor(3.0))
    assert rushlight.func.grad(lambda p: p.first * p.second)(pair) == Pair(3, 2)
    with pytest.raises(ValueError, match="already registered"):
        ours.register_dataclass(Pair)
