"""Hands a call that has a sparse tensor, or names a sparse layout, to the op's sparse form."""

from __future__ import annotations

import importlib
from typing import Any

from .._core.dtypes import float64
from .._lazy.state import Context
from .arguments import tensors_in, with_each_tensor


def call(context: Context, entry: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The sparse forms are built over the public ops, so they are loaded by name, on first use."""
    table = importlib.import_module("rushlight._ops.sparse.table")
    if entry in context.autocast and kwargs.get("out") is None:
        args, kwargs = _autocast(context.autocast[entry], args, kwargs)
    try:
        return table.call(entry, args, kwargs)
    except (RuntimeError, IndexError, ValueError, TypeError) as error:
        entry.schema.name_error(error)
        raise
    except AttributeError as error:
        if (clearer := entry.schema.not_a_tensor(error, [*args, *kwargs.values()])) is None:
            raise
        raise clearer from None


def _autocast(rules: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    tensors = [*tensors_in((*args, *kwargs.values()))]
    types = {each.dtype for each in tensors if each.dtype.is_floating_point} - {float64}
    if not (types and (rule := rules.get(tensors[0].device.type))):
        return args, kwargs
    policy, _, chosen = rule
    dtype = policy(chosen, {*types})
    return with_each_tensor(lambda t: t.to(dtype) if t.dtype in types else t, args, kwargs)
