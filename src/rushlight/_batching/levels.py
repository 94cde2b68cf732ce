"""One call of `vmap`, and how tensors and their histories go into it and come out.

A node's `batches` are the levels that its gradients have. Once such a level has closed, what each
sample holds is its share of a gradient, so the shares are added up where they go on without it.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self
from weakref import WeakSet

from .._core.spec import spec_of
from .._history import edges
from .._history.nodes import Node
from .._lazy.base import Storage, Tensor, holding, over
from .._lazy.batched import Batched
from .._lazy.state import Context, current
from .unwrapping import Levels, in_elements, levels_of, merged

_serials = itertools.count()


@contextmanager
def only(levels: Levels) -> Iterator[None]:
    """Have just these levels open for a while."""
    context = current()
    outer = context.batches
    try:
        context.batches = levels
        yield
    finally:
        context.batches = outer


class Level:
    """It is open inside a `with` block. Tensors that have it stay valid for the backward pass.

    One that `is_strict` refuses a `Function` that does not say how it is batched.
    """

    def __init__(self, size: int, randomness: str = "error", is_strict: bool = False) -> None:
        self.size, self.randomness, self.is_strict = size, randomness, is_strict
        self.serial, self.kind = next(_serials), (size, randomness)
        self.made: WeakSet[Storage] | None = None  # What a write may give more levels, if anything.

    def __enter__(self) -> Self:
        context = current()
        context.batches = (*context.batches, self)
        return self

    def __exit__(self, *error: object) -> None:
        context = current()
        context.batches = context.batches[:-1]

    def enter(self, tensor: Tensor, storages: dict[Any, Storage] | None = None) -> Tensor:
        """Return a view that stands for each slice along a tensor's first dimension.

        Views that are made with the same `storages` share one wherever they can.
        """
        spec, storage, storages = (
            tensor._spec,
            tensor._storage,
            {} if storages is None else storages,
        )
        step = spec.strides[0] * spec.itemsize if self.size > 1 and spec.numel else 0
        if (storage, step) not in storages:
            value = _changed(storage, self, step)
            storages[storage, step], value.entered = holding(value, spec)._storage, (self, storage)
        view = _moved(tensor, storages[storage, step], spec.shape[1:], spec.strides[1:])
        _follow(self, view, tensor, current().is_grad_enabled)
        edges.mark_view(view, tensor)
        view._counter = edges.counter_of(tensor)
        return view

    def leave(self, tensor: Tensor, roots: dict[Tensor, Tensor] | None = None) -> Tensor:
        """Return a view with the samples along a new first dimension.

        Views of one tensor that are made with the same `roots` are still views of one.
        """
        if self not in levels_of(tensor):
            return tensor.expand(self.size, *tensor._spec.shape)
        base = tensor if tensor._base is None else tensor._base
        outer = None
        if roots is not None and self in levels_of(base) and base._storage is tensor._storage:
            if base not in roots:
                roots[base] = self.leave(base)
            if base is tensor:
                return roots[base]
            base, outer = roots[base], roots[base]._storage
        view = self._shown(tensor, outer)
        _follow(self, view, tensor, current().is_grad_enabled)
        if self not in levels_of(base):
            edges.mark_view(view, base)
        view._counter = edges.counter_of(tensor)
        return view

    def _shown(self, tensor: Tensor, outer: Storage | None = None) -> Tensor:
        spec, value = tensor._spec, tensor._storage.value
        assert type(value) is Batched
        if value.entered is not None and value.entered[0] is self:
            outer = value.entered[1]
        elif len(value.levels) == 1:
            outer = value.whole
        elif outer is None:
            outer = holding(_changed(tensor._storage, self, None), spec)._storage
        step = in_elements(value.steps[value.levels.index(self)], spec)
        return _moved(tensor, outer, (self.size, *spec.shape), (step, *spec.strides))

    def derived(self, view: Tensor, base: Tensor) -> Node | None:
        """Return the history of a view that entered this level, now that its base has a new one."""
        twin = self._shown(view)
        twin._base, twin._seen, twin._bar = base, -1, 0
        return _crossing(self, view, twin, True)

    def note_write(self, view: Tensor) -> None:
        """Give its new history to the base of a view that entered this level."""
        twin = self._shown(view)
        view._seen = edges.age_of(view)  # Its history is newer than its base's.
        _follow(self, twin, view, True)
        twin._base, twin._counter, twin._seen = view._base, view._counter, -1
        edges.note_write(twin, twin._node, 0)
        view._seen = edges.age_of(view)


def _changed(storage: Storage, level: Level, step: int | None) -> Batched:
    """Return a storage's value with one more level or, if there is no step, with one fewer.

    Its bytes are all that each sample can reach without leaving the storage.
    """
    value: Any = storage.value
    steps = dict(zip(value.levels, value.steps, strict=True)) if type(value) is Batched else {}
    if step is None:
        reach, sign = steps.pop(level) * max(level.size - 1, 0), -1
    else:
        reach, sign, steps[level] = step * max(level.size - 1, 0), 1, step
    levels = tuple(sorted(steps, key=lambda each: each.serial))
    start = getattr(value, "start", 0) - sign * min(reach, 0)
    nbytes = value.nbytes - sign * abs(reach)
    whole = getattr(value, "whole", storage)
    return Batched(whole, levels, tuple([steps[each] for each in levels]), start, nbytes)


def _moved(tensor: Tensor, storage: Storage, shape: Any, strides: Any) -> Tensor:
    """Return a tensor over another storage of the same memory, with the same first element."""
    spec = spec_of(tensor._spec.dtype, shape, strides)
    shift = getattr(tensor._storage.value, "start", 0) - getattr(storage.value, "start", 0)
    view = over(storage, spec, tensor._offset + in_elements(shift, spec))
    view._signs = tensor._signs
    return view


class Crossing(Node):
    """Its output is a tensor that has entered a level, or left it. Each undoes the other."""

    def __init__(self, level: Level, is_entering: bool) -> None:
        self.name = "add_batch_dim" if is_entering else "remove_batch_dim"
        self.level, self.is_entering = level, is_entering

    def pull(self, grads: list[Any], needs: tuple[bool, ...]) -> list[Any]:
        cross = self.level.leave if self.is_entering else self.level.enter
        return [None if grads[0] is None else cross(grads[0])]

    def push(self, tangents: list[Any]) -> list[Any]:
        return [(self.level.enter if self.is_entering else self.level.leave)(tangents[0])]


def _follow(level: Level, view: Tensor, source: Tensor, is_recorded: bool) -> None:
    if (node := _crossing(level, view, source, is_recorded)) is not None:
        edges.set_node(view, node, 0)


def _crossing(level: Level, view: Tensor, source: Tensor, is_recorded: bool) -> Node | None:
    context, edge = current(), edges.node_of(source)
    if edge is None or not (
        (edge.requires_grad and is_recorded) or (context.levels and edge.tangents)
    ):
        return None
    node = Crossing(level, level in levels_of(view))
    node.specs, node.devices = (view._spec,), (view._storage.value.device,)
    node.link([edge], [source._output], levels_of(view))
    edges.finish(context, node, is_recorded)
    return node


def handed_over(context: Context, grad: Tensor, sender: Node | None, node: Node) -> Tensor:
    """Give a gradient that is on its way to a node just those closed levels that the node has."""
    sent = () if sender is None else sender.batches
    if type(sender) is Crossing:
        others = tuple([level for level in sent if level is not sender.level])
        sent = others if sender.is_entering else merged([others, (sender.level,)])
    for level in sent:
        if level not in node.batches and level not in context.batches:
            grad = level.leave(grad).sum(0)
    for level in node.batches:
        if level not in sent and level not in context.batches:  # The first sample takes it all.
            shares = grad.new_zeros((level.size, *grad._spec.shape))
            shares[:1] = grad
            grad = level.enter(shares)
    return grad
