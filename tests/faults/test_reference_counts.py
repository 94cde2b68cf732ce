"""Over many ops of every kind, the core neither keeps a reference nor gives up one too many."""

import gc
import operator
import sys

import numpy as np
import pytest

import rushlight
from autograd.peers import Exp
from rushlight._lazy import bounds
from rushlight._lazy.state import current, graph
from rushlight.nn import functional as F

CALLS_PER_ROUND = 80  # At least, of public functions and methods.
LARGE = 20_000


class Subclass(rushlight.Tensor):
    pass


class Mixture:
    def __init__(self):
        self.small, self.large = rushlight.rand(4, 4), rushlight.rand(LARGE)
        self.weight, self.index = rushlight.rand(4, 4, requires_grad=True), rushlight.tensor([1, 3])
        self.wide, self.array = rushlight.rand(LARGE, requires_grad=True), np.ones(4, np.float32)
        self.scale, self.shape = 0.375, (2, 8)

    def small_ops(self):
        x = self.small
        y = (x * self.scale + 1).tanh() @ x.T - x.sum(0, keepdim=True)
        rushlight.cat([x, y]).softmax(-1).max(1).values.to(rushlight.float64).tolist()
        rushlight.where(x > y, x, 0).mean().item()
        rushlight.add(x, y, alpha=2, out=rushlight.empty(4, 4, dtype=rushlight.float32))
        (x.as_subclass(Subclass) + 1).sum()

    def views_and_writes(self):
        y = self.small.clone()
        y.view(self.shape)[1, None, ::2].mul_(self.scale).add_(1)
        y[self.index] = y[0].flip(0)
        y[y > 1] = 0
        y.t().unbind()[2].copy_(rushlight.from_numpy(self.array)).numpy()
        y += y[..., 0].expand(4, 4).contiguous()

    def deferred(self):
        y = self.large * self.scale + 1
        earlier, _never_read = y.sqrt(), y.exp()
        y[1:].sub_(1)
        (y.relu_() * earlier).sum().item()
        rushlight.autograd.grad((self.wide * y).square().mean(), self.wide)[0][0].item()

    def gradients(self):
        y = F.linear(self.small, self.weight).sigmoid().clone()
        y[1:].mul_(2)
        y.register_hook(lambda grad: grad * 2)
        y.retain_grad()
        (slope,) = rushlight.autograd.grad(Exp.apply(y).sum(), self.weight, create_graph=True)
        slope.square().sum().backward()
        self.weight.grad = None
        self.weight.exp().sum()
        with rushlight.no_grad():
            rushlight.vmap(rushlight.dot)(self.small, self.weight)

    def errors(self):
        x, freed, stale = self.small, self.weight.exp().sum(), self.weight.exp()
        rushlight.autograd.grad(freed, self.weight)
        for error, function, *arguments in [
            (RuntimeError, operator.add, x, self.large),
            (TypeError, operator.mul, x, None),
            (RuntimeError, x.view, 3, 5),
            (IndexError, operator.getitem, x, 4),
            (IndexError, operator.getitem, x, self.index + 3),
            (RuntimeError, self.weight.add_, 1),
            (RuntimeError, self.large.item),
            (RuntimeError, freed.backward),
            (RuntimeError, stale.add_(1).sum().backward),
        ]:
            try:
                function(*arguments)
            except error:
                continue
            pytest.fail(f"{function} did not raise")

    def run(self, rounds):
        for _ in range(rounds):
            self.small_ops(), self.views_and_writes(), self.deferred()
            self.gradients(), self.errors()

    def watched(self):
        tensors = [each for each in vars(self).values() if isinstance(each, rushlight.Tensor)]
        things = [None, True, False, NotImplemented, ..., (), *range(-1, 9), *vars(self).values()]
        things += [rushlight.float32, rushlight.float64, rushlight.int64, rushlight.bool]
        things += [rushlight.Tensor, Subclass, Exp, np.dtype("f"), current(), current().device]
        return things + [part for each in tensors for part in (each._spec, each._storage)]


def test_counts_stay_level(is_long):
    """A fault in one op would move a count by one in each round. Caches move a few by less."""
    mixture, rounds = Mixture(), 1_000_000 // CALLS_PER_ROUND if is_long else 200
    watched = mixture.watched()

    def counts():
        assert len(graph.nodes) < bounds.MOST_PENDING_VALUES
        bounds.pending_nodes()  # It forgets those that have gone, as is done now and then.
        gc.collect()
        totals = [sys.getallocatedblocks(), len(gc.get_objects())]
        return np.array([*totals, *map(sys.getrefcount, watched)])

    gc.freeze()
    try:
        mixture.run(300)  # Traces are made, and then become native calls.
        before = counts()
        mixture.run(rounds)
        moved = counts() - before
    finally:
        gc.unfreeze()
    names = ["blocks", "objects", *watched]
    assert [(names[n], moved[n]) for n in np.flatnonzero(abs(moved) > 50)] == []
