"""Sparse tensors in the graph of gradients.

A sparse tensor's gradient has the tensor's whole shape, and may be dense or sparse. Most ops take
the `entries`, work on the values with dense ops, and give the result to `built`. Their gradients
are then *masked*: worked out only where the tensor has entries. Linear ops hand on whatever
gradient they get, through `linked`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..._history import attaching, edges
from ..._history.nodes import Node
from ..._lazy.base import public_class
from ..._lazy.state import current
from ..._prims import Tensor, alias, is_batched
from .contents import Contents, contents_of, holding, is_sparse
from .layouts import COO, Form, sparse_csc
from .pattern import Pattern

Rule = Callable[[Tensor], Tensor]


class SparseNode(Node):
    """It has a rule for each edge. If it `masks`, it reads its gradient only at its entries."""

    def __init__(
        self, name: str, result: Tensor, rules: list[Rule], saved: Sequence[Any], masks: bool
    ) -> None:
        self.name, self.masks = name, masks
        self.specs, self.devices = (result._spec,), (result._storage.value.device,)
        self._rules: list[Rule] | None = rules
        tensors = [contents_of(each).values if is_sparse(each) else each for each in saved]
        counters = [attaching.counter_for(each) for each in tensors if isinstance(each, Tensor)]
        self._versions = [(counter, counter.version) for counter in counters]

    def pull(self, grads: list[Any], needs: tuple[bool, ...]) -> list[Any]:
        if self._rules is None:
            raise RuntimeError(
                f"Trying to backward through the graph a second time: the sparse {self.name} let "
                "go of its tensors in the first pass. Give that one retain_graph=True."
            )
        if any(counter.version != version for counter, version in self._versions):
            raise RuntimeError(
                "one of the variables needed for gradient computation has been modified by an "
                f"inplace operation: the sparse {self.name} saved it"
            )
        pairs = zip(self._rules, needs, strict=True)
        return [rule(grads[0]) if need and grads[0] is not None else None for rule, need in pairs]

    def push(self, tangents: list[Any]) -> list[Any]:
        raise NotImplementedError("a sparse tensor cannot have a tangent in forward mode")

    def release(self) -> None:
        if self._versions:
            self._rules = None

    def check_writable(self, output: int, is_through_view: bool) -> None:
        if self.name == "values":
            raise RuntimeError(
                "the values of a sparse tensor that requires grad cannot be written in place; do "
                "that under no_grad(), or to a clone()"
            )


def is_followed(*things: Any) -> bool:
    tensors = [each for each in things if isinstance(each, Tensor)]
    return attaching.sources_of(current(), tensors, []) is not None


def is_masked(tensor: Any) -> bool:
    """Say whether nothing can need a sparse tensor's gradient away from its entries."""
    if not is_followed(tensor):
        return True
    return isinstance(tensor._node, SparseNode) and tensor._node.masks


def linked(
    name: str,
    result: Tensor,
    *links: tuple[Any, Rule],
    saved: Sequence[Any] = (),
    masks: bool | None = None,
) -> Tensor:
    """Return a result with a history that has a rule for each operand, in place of its own.

    The rules may read what is `saved`. By default the node `masks` if its sparse operands do.
    """
    links = tuple([link for link in links if isinstance(link[0], Tensor)])
    context, operands, outputs = current(), [operand for operand, _ in links], list[int]()
    if (sources := attaching.sources_of(context, operands, outputs)) is None:
        return result
    if is_batched(result):
        raise NotImplementedError("under vmap, a sparse tensor cannot have a dense gradient")
    if masks is None:
        masks = all(is_masked(each) for each in operands if is_sparse(each))
    node = SparseNode(name, result, [rule for _, rule in links], saved, masks)
    node.link(sources, outputs, ())
    attaching.note_origin(node, True)
    if context.levels:
        edges.finish(context, node, context.is_grad_enabled)
    twin: Tensor = alias(result, public_class())
    twin._node, twin._output = node, 0
    return twin


class Entries(NamedTuple):
    """Where a tensor's entries are, and their values, which have its history."""

    pattern: Pattern
    values: Tensor

    def merged(self) -> Entries:
        """Return them sorted, with those in one place added up."""
        merge = self.pattern.merge()
        return self if merge is None else Entries(merge.pattern, merge.summed(self.values))

    def transposed(self) -> Entries:
        return Entries(self.pattern.transposed(), self.values)

    def selected(self, chosen: Tensor) -> Entries:
        return Entries(self.pattern.selected(chosen), self.values.index_select(0, chosen))


def entries(tensor: Tensor) -> Entries:
    """Entries that share a place must only be added up, so that they share a gradient too."""
    contents = contents_of(tensor)
    form, pattern, is_distinct = contents.form, contents.pattern, contents.is_coalesced

    def spread(grad: Tensor) -> Tensor:
        if not is_distinct and (merge := pattern.merge()) is not None:
            return built(form, (merge.pattern, grad.index_select(0, merge.firsts)), True)
        return built(form, (pattern, grad), True)

    return Entries(pattern, linked("values", contents.flat_values, (tensor, spread)))


def distinct_entries(tensor: Tensor) -> Entries:
    """Do `entries`, with one in each place."""
    return entries(tensor) if contents_of(tensor).is_coalesced else entries(tensor).merged()


def built(form: Form, parts: tuple[Pattern, Tensor], is_coalesced: bool = False) -> Tensor:
    """Return the tensor of some entries, which are in the order that the form needs."""
    pattern, values = parts
    result = holding(form, pattern, values.detach(), is_coalesced)
    return linked("sparse_tensor", result, (values, lambda grad: at(grad, pattern)), masks=True)


def ordered(form: Form, parts: Entries) -> Tensor:
    """Return a coalesced tensor of entries that are in any order."""
    if form.layout is sparse_csc:
        parts = parts.transposed().merged().transposed()
    else:
        parts = parts.merged()
    if form.is_compressed and math.prod(batch := parts.pattern.sizes[:-2]) > 1:
        counts = parts.pattern.starts(tuple(range(len(batch)))).diff()
        if (counts != counts[0]).any():
            raise RuntimeError("Expect the same number of specified elements per batch.")
    return built(form, parts, True)


def shaped_like(like: Contents, parts: Entries, is_coalesced: bool = False) -> Tensor:
    """Return a tensor in another's form if these entries can have that, and else in COO."""
    if like.form.is_compressed and len(parts.pattern.sizes) >= 2:
        return ordered(like.form, parts)
    return built(COO, parts, is_coalesced)


def at(tensor: Tensor, pattern: Pattern) -> Tensor:
    """Return the slices of a dense or sparse tensor where a pattern has its entries."""
    if not is_sparse(tensor):
        return tensor[None][pattern.index()]
    if len(contents_of(tensor).sizes) != len(pattern.sizes):
        return at(tensor.to_dense(), pattern)
    if (own := distinct_entries(tensor)).pattern is pattern:
        return own.values
    if (merge := pattern.merge()) is not None and own.pattern is merge.pattern:
        return own.values.index_select(0, merge.groups)
    own = own.merged()
    places, is_found = own.pattern.find(pattern)
    padded = own.values.new_zeros(own.pattern.count + 1, *own.values.shape[1:])
    padded[:-1] = own.values
    return padded.index_select(0, places.where(is_found, own.pattern.count))
