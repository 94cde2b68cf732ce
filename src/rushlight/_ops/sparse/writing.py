"""Writing a result over a tensor, for the in-place and `out=` forms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._core.promotion import can_cast
from ..._history import edges
from ..._lazy.state import current
from ..._prims import Tensor, rebind
from ..creation import zeros_like
from .contents import as_it_is, contents_of, is_sparse
from .conversion import to_dense, to_sparse
from .history import is_followed, linked


def _take_over(target: Tensor, result: Tensor) -> Tensor:
    """Views of the values see the write if the entries stay where they are, and have no history."""
    if not can_cast(result.dtype, target.dtype):
        raise RuntimeError(f"the result is {result.dtype}, which cannot be cast to {target.dtype}")
    if not is_sparse(result):
        raise RuntimeError("the result is dense, so a sparse tensor cannot take it")
    result = to_sparse(result.to(target.dtype), layout=target.layout)
    if is_followed(target) and not result.requires_grad:  # What it held gets zeros.
        result = linked("write", result, (as_it_is(target), zeros_like))
    old, new = contents_of(target), contents_of(result)
    if target.shape != result.shape:
        rebind(target, result)
    elif old.pattern is new.pattern and not result.requires_grad:
        old.values.copy_(new.values)
    else:
        target._storage.point_at(new.whole()._storage.value)
    edges.count_write(target)
    if result.requires_grad:
        edges.set_node(target, result._node, result._output)
    return target


def in_place(function: Callable[..., Tensor], keeps_shape: bool = True) -> Callable[..., Tensor]:
    def form(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if not is_sparse(input):
            return input.copy_(
                to_dense(function(input.clone(), *args, **kwargs), masked_grad=False)
            )
        edges.check_target(current(), input)
        result = function(as_it_is(input), *args, **kwargs)
        if keeps_shape and result.shape != input.shape:
            raise RuntimeError(
                f"the result has shape {list(result.shape)}, but the tensor {list(input.shape)}"
            )
        return _take_over(input, result)

    return form


def delivered(result: Tensor, out: Tensor | None) -> Tensor:
    if out is None:
        return result
    if result.requires_grad:
        raise RuntimeError(
            "functions with out=... arguments don't support automatic differentiation"
        )
    if is_sparse(out):
        return _take_over(out, result)
    if is_sparse(result):
        raise RuntimeError("the result is sparse, so `out` must be too")
    return out.resize_(result.shape).copy_(result)
