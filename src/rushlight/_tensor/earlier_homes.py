"""The private modules, now gone, by which pickles from 0.1 name some methods of `Tensor`."""

from __future__ import annotations

import sys
from types import ModuleType

_METHODS = {
    "rushlight._ops.cuda": "",
    "rushlight._ops.cuda.memory": "is_pinned pin_memory",
    "rushlight._ops.cuda.streams": "record_stream",
    "rushlight._ops.traits.autograd": "backward detach_ requires_grad_",
}


def offer_earlier_homes(cls: type) -> None:
    for home, names in _METHODS.items():
        sys.modules[home] = module = ModuleType(home)
        vars(module).update({name: getattr(cls, name) for name in names.split()})
