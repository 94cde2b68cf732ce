"""What the entry knows about an op, and how it reads the op's keywords."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import dtypes
from .._lazy.base import Tensor
from .arguments import tensors_in
from .results import fill_out

_SPELLINGS = {
    "axis": "dim",
    "dimension": "dim",
    "keepdims": "keepdim",
    "a": "input",
    "x": "input",
    "x1": "input",
    "x2": "other",
}
_OWN_DTYPES = (type(None), dtypes.DType)


class Schema:
    """See `op` for the flags. The rest comes from the function's signature."""

    def __init__(
        self,
        body: Callable[..., Any],
        writes: bool = False,
        updates: str = "",
        aliases: bool = False,
        aliases_any: bool = False,
        mixes_devices: bool = False,
        sees_signs: bool = False,
        is_differentiable: bool = True,
        goes_by_memory: bool = False,
        name: str | None = None,
        takes_data: bool = False,
        integers_vary: bool = False,
        has_second_pass: bool | None = None,
    ) -> None:
        self.is_differentiable, self.goes_by_memory = is_differentiable, goes_by_memory
        self.body, self.writes, self.aliases = body, writes, aliases
        self.name = name or body.__name__  # What errors call it.
        self.aliases_any, self.has_second_pass = aliases_any, has_second_pass
        self.mixes_devices, self.sees_signs = mixes_devices or aliases, sees_signs
        self.takes_data, self.integers_vary = takes_data, integers_vary
        self._updates = updates.split()
        code = inspect.unwrap(body).__code__
        count = code.co_argcount + code.co_kwonlyargcount
        self.parameters = known = code.co_varnames[:count]
        self._defined_name = code.co_name
        self.takes_options = bool(
            code.co_flags & inspect.CO_VARKEYWORDS
            and "options" in code.co_varnames[count : count + 2]
        )
        self.is_factory = self.takes_options or "device" in known
        self.makes_leaves = self.takes_options or "requires_grad" in known
        self._keywords = frozenset(known) - {"out"}
        self.inplace_at = known.index("inplace") if "inplace" in known else -1
        self._signature = (
            inspect.signature(body) if {"inplace", "training", "p"} <= {*known} else None
        )

    def call_body(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._keywords.issuperset(kwargs) and type(kwargs.get("dtype")) in _OWN_DTYPES:
            return self.body(*args, **kwargs)
        known, kwargs = self.parameters, dict(kwargs)
        if isinstance(kwargs.get("dtype"), np.dtype):  # Dask passes these to a chunk's methods.
            kwargs["dtype"] = dtypes.from_numpy(kwargs["dtype"])
        elif "dtype" in kwargs:
            kwargs["dtype"] = dtypes.FROM_PYTHON.get(kwargs["dtype"], kwargs["dtype"])
        for old in _SPELLINGS.keys() & kwargs.keys():
            if (new := _SPELLINGS[old]) in known and old not in known:
                if new in kwargs:
                    raise TypeError(f"got both {old!r} and {new!r}, which mean the same")
                kwargs[new] = kwargs.pop(old)
        out = kwargs.pop("out", None) if "out" in known else None
        if out is None:
            return self.body(*args, **kwargs)
        if "dtype" in known and kwargs.get("dtype") is None and isinstance(out, Tensor):
            kwargs["dtype"] = out._spec.dtype
        return fill_out(out, self.body(*args, **kwargs), (*args, *kwargs.values()))

    def is_idle_dropout(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Say whether a call drops nothing, and so leaves its tensor alone despite `inplace`."""
        if self._signature is None:
            return False
        given = self._signature.bind(*args, **kwargs)
        given.apply_defaults()
        return not (given.arguments["training"] and given.arguments["p"])

    def targets(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Tensor]:
        """Return the tensors that a call may write to."""
        named = dict(zip(self.parameters, args, strict=False)) | kwargs
        first = [*args, *kwargs.values()][: self.writes or bool(named.get("inplace"))]
        return [*tensors_in([kwargs.get("out"), *first, *map(named.get, self._updates)])]

    def name_error(self, error: Exception) -> None:
        if len(error.args) == 1 and not str(error.args[0]).startswith(f"{self.name}:"):
            # Python starts its own errors about arguments with the function's name.
            message = str(error.args[0]).removeprefix(f"{self._defined_name}() ")
            error.args = (f"{self.name}: {message}",)

    def not_a_tensor(self, error: AttributeError, given: list[Any]) -> TypeError | None:
        """Return what to raise instead, if the body took one of its arguments for a tensor."""
        given += [member for each in given if isinstance(each, tuple | list) for member in each]
        if isinstance(error.obj, Tensor) or not any(error.obj is each for each in given):
            return None
        return TypeError(f"{self.name}: expected a tensor, but got {type(error.obj).__name__}")
