"""What the views share. A view's layout follows from its input's spec, so it is worked out once."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from operator import index
from typing import Any, ParamSpec

from ..._core import layout
from ..._dispatch import op
from ..._prims import Tensor, rebind

Parameters = ParamSpec("Parameters")
Integers = int | Sequence[int]

# Callers pass their arguments through `index` or `integers`: as keys, 1.0 would pass for 1, and a
# 0-d tensor for the value that it once had.
remembered = functools.lru_cache(maxsize=1 << 12)


def spread_or_named(spread: tuple[Any, ...], named: Any, name: str) -> tuple[int, ...]:
    """Read integers given as `f(2, 3)`, `f((2, 3))` or `f(name=(2, 3))`."""
    if (named is None) == (not spread):
        raise TypeError(f"expected {name!r} exactly once, as integers or as one sequence of them")
    return layout.integers(spread or named)


def replaced(values: tuple[int, ...], position: int, *new: int) -> tuple[int, ...]:
    """Return a shape or strides with any number of values in place of one."""
    return (*values[:position], *new, *values[position + 1 :])


def view_in_place(function: Callable[Parameters, Tensor]) -> Callable[Parameters, Tensor]:
    """Derive `name_`, which turns its first argument into the view."""
    plain: Callable[..., Tensor] = function

    @functools.wraps(function.__wrapped__)  # type: ignore[attr-defined]
    def become(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return rebind(input, plain(input, *args, **kwargs))

    become.__name__ = become.__qualname__ = f"{function.__name__}_"
    become.__doc__ = f"Do `{function.__name__}` in place, and return the tensor."
    by_memory = function._entry.schema.goes_by_memory  # type: ignore[attr-defined]
    derived: Callable[..., Tensor] = op(become, writes=True, aliases=True, goes_by_memory=by_memory)
    return derived


def new_dim(dim: int, rank: int) -> int:
    """Do `wrap_dim` for a dimension that the input lacks, in a result of this rank."""
    if not -rank <= index(dim) < rank:
        raise IndexError(
            f"dimension {dim} is out of range for the {rank}-d result, which allows {-rank} to "
            f"{rank - 1}"
        )
    return index(dim) % rank
