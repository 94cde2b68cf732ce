"""Derives an op's in-place form."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

from .._lazy.base import Tensor
from .entry import op
from .results import overwrite

Parameters = ParamSpec("Parameters")


def in_place(
    function: Callable[Parameters, Tensor], name: str = ""
) -> Callable[Parameters, Tensor]:
    """Derive `name_`, which writes the result of an op over its first argument."""
    name = name or function.__name__
    body: Callable[..., Tensor] = function.__wrapped__  # type: ignore[attr-defined]

    @functools.wraps(body)
    def written(*args: Any, **kwargs: Any) -> Tensor:
        if not (args and isinstance(args[0], Tensor)) or "out" in kwargs:
            raise TypeError("an in-place op takes its target first, and has no `out`")
        return overwrite(args[0], body(*args, **kwargs), args)

    written.__name__ = written.__qualname__ = f"{name}_"
    written.__doc__ = f"Do `{name}` in place, and return the tensor."
    schema = function._entry.schema  # type: ignore[attr-defined]
    return op(written, writes=True, has_second_pass=schema.has_second_pass)
