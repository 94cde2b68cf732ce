"""Exchanging all that two tensors are, while each keeps its identity."""

from __future__ import annotations

import weakref

from .._prims import Tensor

_FIELDS = "_bar _base _counter _leaf _node _offset _output _seen _signs _spec _storage"


def swap_tensors(t1: Tensor, t2: Tensor) -> None:
    """Give each tensor the other's data, gradient, class and attributes.

    >>> a, b = rushlight.zeros(1), rushlight.ones(2)
    >>> rushlight.utils.swap_tensors(a, b)
    >>> a
    tensor([1., 1.])
    """
    t1.__class__, t2.__class__ = t2.__class__, t1.__class__
    t1.__dict__, t2.__dict__ = t2.__dict__, t1.__dict__
    for name in _FIELDS.split():
        first, second = getattr(t1, name, 0), getattr(t2, name, 0)
        setattr(t1, name, second)
        setattr(t2, name, first)
    for each in (t1, t2):
        if each._leaf is not None:
            each._leaf.tensor = weakref.ref(each)
