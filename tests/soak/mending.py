"""PyTorch, put right where an `out=` with gaps gets other numbers than the plain call returns.

Its `cat` may leave such a tensor unwritten, and its `sort` of a long integer vector misorders one.
"""

import functools

import torch
from torch.utils._pytree import tree_leaves

_MISWRITING = {
    "cat", "concat", "concatenate", "stack", "hstack", "vstack", "dstack", "row_stack",
    "column_stack", "sort", "argsort", "msort",
}  # fmt: skip


def _mended(function, *args, **kwargs):
    if (out := kwargs.pop("out", None)) is None:
        return function(*args, **kwargs)
    plain = function(*args, **kwargs)
    result = function(*args, **kwargs, out=out)  # It still refuses and resizes.
    for target, right in zip(tree_leaves(result), tree_leaves(plain), strict=True):
        target.copy_(right)
    return result


class _MendedTorch:
    def __getattr__(self, name):
        thing = getattr(torch, name)
        return functools.partial(_mended, thing) if name in _MISWRITING else thing


mended_torch = _MendedTorch()
