"""Lists what a file holds, with a name for each thing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._prims import Tensor
from . import reading
from .errors import FileError, check_nesting, naming
from .placement import Options, Placement
from .source import Source, from_path

_MOST_MEMBERS = 1_000_000
_CONTAINERS = (dict, list, tuple)


def open_file(path: str) -> tuple[Source, Any]:
    """Read a file without decompressing or moving anything."""
    source = from_path(path)
    with naming(path):
        return source, reading.read(source, Options(Placement()))


def members_of(thing: Any) -> list[tuple[Any, Any]] | None:
    """Return a container's keys and members, unless it is only a list of numbers or the like."""
    if isinstance(thing, dict):
        return list(thing.items())
    is_nested = isinstance(thing, list | tuple) and any(
        isinstance(member, (Tensor, np.ndarray, *_CONTAINERS)) for member in thing
    )
    if not is_nested:
        return None
    return list(zip(getattr(thing, "_fields", range(len(thing))), thing, strict=True))


class _Walk:
    """Counts its steps, because a small pickle can name one container very many times."""

    def __init__(self) -> None:
        self._steps = 0

    def leaves(self, thing: Any, keys: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
        """Yield what containers hold, named by the keys that lead there."""
        check_nesting(len(keys) + 1)
        for key, member in members_of(thing) or ():
            self._steps += 1 + (len(member) >> 4 if isinstance(member, _CONTAINERS) else 0)
            if self._steps > _MOST_MEMBERS:
                raise FileError(f"it has more than the limit of {_MOST_MEMBERS:,} entries")
            if members_of(member) is None:
                yield ".".join(map(str, (*keys, key))), member
            else:
                yield from self.leaves(member, (*keys, key))


def entries(found: Any, path: str) -> list[tuple[str, Any]]:
    """Return everything in a file, with a name each. A bare tensor gets the file's."""
    if members_of(found) is None:
        return [(os.path.splitext(os.path.basename(path))[0], found)]
    with naming(path):
        return list(_Walk().leaves(found))
