"""Decides what to run together when a value is needed, and keeps other threads off it meanwhile."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._schedule.launches import Plan
from .._schedule.program import Status
from . import base, claims, state
from .base import Node, Tensor, Value, serial_of
from .claims import Claim, active, forking
from .execution import MOST_HELD_BYTES, Execution
from .state import graph, lock
from .walk import Walk

_MOST_ROOTS = 32
_MOST_COMPANIONS = 8
_MOST_SPARE_RESULTS = 3
_SHARED_COST = 8
_IN_PLACE = int(Status.IN_PLACE)
_graph = graph


def ready(tensor: Tensor) -> Value:
    """Return a plain tensor's value, once it is computed and nothing is writing to it."""
    value = tensor._storage.value
    while value.step is not None and value.packed is None:
        _run([value], False, None, False, False)
        if value.step is not None:
            assert tensor._storage.value is not value  # Another thread has overwritten the tensor.
            value = tensor._storage.value
    if value.fence is not None:
        value.wait()
    return value


def still_ready(tensor: Tensor) -> Value:
    """Return the value of a tensor that was ready, and that another thread may have overwritten."""
    value = tensor._storage.value
    return value if value.step is None else ready(tensor)


def steady(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Return ready views of plain tensors, which another thread's write cannot point elsewhere.

    They are for taking addresses. No step may be recorded on them.
    """
    _make_ready(tuple(tensors))
    views = []
    for tensor in tensors:
        view = base.holding(ready(tensor), tensor._spec)
        view._offset = tensor._offset
        views.append(view)
    return views


def make_ready(*tensors: Tensor) -> None:
    """Run what is pending for some tensors, together."""
    _make_ready(tensors)


def _make_ready(tensors: tuple[Tensor, ...]) -> None:
    values = []
    for tensor in tensors:
        if tensor._storage.value.packed is None:
            values.append(tensor._storage.value)
    evaluate(values)
    for value in values:
        value.wait()


def evaluate(
    values: Sequence[Any],
    is_flush: bool = False,
    is_private: bool = False,
    is_stretch: bool = False,
) -> None:
    """Make ready those of these values that a tensor still needs when their turn comes.

    Another thread may have replaced one meanwhile, and given its inputs' memory to other results.
    That cannot happen to work that `is_private`, which is run although no tensor holds it.
    A stretch of a longer walk takes no companions, which could bring the rest of that walk back.
    """
    roots = [value for value in values if value.step is not None]
    if len(roots) == 1:
        _run(roots, is_flush, None, is_private, is_stretch)
        return
    roots = list(dict.fromkeys(roots))
    while roots:
        first, together = roots[0], []
        for root in roots[:_MOST_ROOTS]:
            if root.device is first.device and root.stream is first.stream:
                together.append(root)
        _run(together, is_flush, None, is_private, is_stretch)
        with lock:
            roots = _still_due(roots, is_private)


def _still_due(roots: list[Any], is_private: bool) -> list[Any]:
    return [root for root in roots if root.step is not None and (is_private or _is_needed(root))]


def _is_needed(node: Node) -> bool:
    """A node with no storage has been given up to a write that has yet to run."""
    return node.is_live() or node.storage is None or bool(base.nearest_live([node]))


def run_write(write: Node, is_safe: Callable[[Walk], bool]) -> bool:
    """Run a `Write`, unless the walk or the plan shows that it would spoil what it has to read."""
    return _run([write], False, is_safe, True, False)


def _run(
    roots: list[Any],
    is_flush: bool,
    is_safe: Callable[[Walk], bool] | None,
    is_private: bool,
    is_stretch: bool,
) -> bool:
    """Run some roots on one stream, or with `is_safe`, one write."""
    if len(roots) == 1 and is_safe is None and _runs_alone(roots[0]):
        return True
    context = state.current()
    while True:
        claim, rival, older = Claim(), None, None
        try:
            with claim.lock:
                with lock:
                    roots = _still_due(roots, is_private)
                    if not roots:
                        return True
                    root = roots[0]
                    target = None if is_safe is None else root.inputs[0]
                    if target is None and not is_stretch:
                        walk = walk_with_companions(roots, is_flush)
                    else:
                        walk = Walk(roots, is_flush)
                    if walk.fenced or forking or active or target is not None:
                        rival = _rival(walk, target)
                    if rival is None:
                        if is_safe is not None and not is_safe(walk):
                            return False
                        _fence_off(walk, target, claim)
                if rival is None:
                    device = root.device
                    plan = device.cached_plan(walk.key)
                    if not plan.write_is_safe:
                        claim.end()
                        return False
                    if plan.allocated_bytes > MOST_HELD_BYTES:
                        older = _older_half(walk, plan)
                        is_private = is_private or root.storage is None
                    if not older:
                        _graph.evaluations += 1
                        roots = root = None  # type: ignore[assignment]
                        Execution(context, walk, plan).run(device)
                        claim.end()
                        if target is not None:
                            target.wait()
                        return True
                    claim.end()
        except BaseException:
            claim.abandon()
            raise
        walk = None  # type: ignore[assignment]
        if rival is not None:
            rival.wait()
        else:
            evaluate(older or [], is_flush, is_private, True)


def _runs_alone(node: Node) -> bool:
    step = node.step
    if step is None or node.weight != step.weight or node.readers is not None or node.status:
        return False
    _graph.evaluations += 1
    device = node.device
    return device.run_alone(node)


def _rival(walk: Walk, target: Value | None) -> Any:
    """Return what must be waited for before this work may start, if anything."""
    if forking:
        return forking[0]
    if claims.abandoned:
        claims.end_abandoned()
    fenced = walk.fenced if target is None else walk.fenced + target.pending_readers()
    for value in fenced:
        if value.fence is not None:
            if type(value.fence) is not Claim or not value.fence.is_over:
                return value
            value.fence = None
    for value in walk.spare if target is None else [target, *walk.spare]:
        if (reader := claims.rival_reader(value)) is not None:
            return reader
    return None


def _fence_off(walk: Walk, target: Value | None, claim: Claim) -> None:
    active[claim] = None
    walk.fenced = []
    for node in walk.nodes:
        node.fence = claim
    if target is not None:
        target.fence = claim


def walk_with_companions(roots: list[Node], is_flush: bool = False) -> Walk:
    """Walk the roots, and the other results that it is best to compute along with them.

    Those are results that share costly unnamed work, which would otherwise have to be stored, and
    in-place updates that read a root, which take no memory and would read it again.
    """
    walk, first = Walk(roots, is_flush), roots[0]
    if not (walk.read_elsewhere or first.readers):
        return walk
    shared, largest = [], 0
    node: Any
    for node in walk.read_elsewhere:
        if not node.is_live() and node.weight + node.step.cost >= _SHARED_COST:
            shared.append(node)
            largest = max(largest, node.step.spec.numel)
    others = []
    for node in base.nearest_live(base.readers_of(shared)):
        if node.step.spec.numel <= largest:
            others.append(node)
    for node in base.nearest_live(first.pending_readers()):
        if node.status & _IN_PLACE and node.nbytes == first.nbytes and node not in others:
            others.append(node)
    companions = [node for node in others if node.visit != first.visit]
    if 0 < len(companions) <= _MOST_COMPANIONS:
        return Walk(roots + companions, is_flush)
    return walk


def _older_half(walk: Walk, plan: Plan) -> list[Node]:
    """Return what to run first, if a plan would store many large results on the way to its roots.

    That is how a long loop goes, when small results that nobody has read hang on each of its steps.
    Run a stretch at a time, with the results that hang on that stretch, it keeps few.
    """
    roots, largest = walk.nodes[: walk.key[3]], plan.largest_bytes
    needed = sum([root.nbytes for root in roots])
    if plan.allocated_bytes - needed <= max(MOST_HELD_BYTES, _MOST_SPARE_RESULTS * largest):
        return []
    middle = sorted(map(serial_of, walk.nodes))[len(walk.nodes) // 2]
    with lock:
        early = [node for node in walk.nodes if node.serial < middle]
        hanging = [
            node
            for node in base.nearest_live(base.readers_of(early))
            if node.serial < middle and 2 * node.nbytes <= largest
        ]
        ends = [
            value
            for node in walk.nodes
            if node.serial >= middle
            for value in node.inputs
            if value.step is not None and value.serial < middle
        ]
    if any([value.nbytes > largest for value in ends]) or len(set(ends)) > _MOST_SPARE_RESULTS + 1:
        return []
    return sorted({*hanging, *ends}, key=serial_of)
