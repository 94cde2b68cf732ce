"""Lists what a file holds, with a name for each thing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._prims import Tensor
from . import reading
from .errors import FileError, naming
from .placeholder import Placeholder, members_of, module_tables
from .placement import Options, Placement
from .rewriting import ATOMS
from .source import Access, Source, opened

_MOST_STEPS = 3_000_000
_WEIGHTS = (Tensor, np.ndarray)


def open_file(path: str, access: Access) -> tuple[Source, Any]:
    """Read a file without decompressing or moving anything."""
    with opened(path, access) as source:
        return source, reading.read(source, Options(Placement()))


def _is_flat(thing: Any) -> bool:
    return type(thing) in (list, tuple) and ATOMS.issuperset(map(type, thing))


def _is_open(thing: Any) -> bool:
    """Say whether each thing in a container gets an entry. In any other object, only weights do."""
    return isinstance(thing, dict | list | tuple) and not _is_flat(thing)


def _members(thing: Any, is_within: bool, seen: set[int]) -> list[tuple[Any, Any]]:
    """Within an object, which may well be part of a web, only a submodule is listed twice."""
    tables = module_tables(thing) if type(thing) is Placeholder else []
    if is_within and id(thing) in seen:
        return [pair for table in tables for pair in table.items()]
    seen.add(id(thing))
    members, own = members_of(thing), {id(each) for table in tables for each in table.values()}
    count = sum(map(len, tables))

    def is_repeat(member: Any) -> bool:  # A recurrent layer also keeps a list of its parameters.
        return bool(own) and type(member) is list and own.issuperset(map(id, member))

    return members[:count] + [pair for pair in members[count:] if not is_repeat(pair[1])]


def _walk(root: Any) -> Iterator[tuple[str, Any]]:
    """Count the steps, because a small pickle can name one container very many times."""
    stack, above, seen, steps = [(iter([(..., root)]), False, 0)], set(), set[int](), 0
    keys: list[Any] = []
    while stack:
        members, is_within, holder = stack[-1]
        if (pair := next(members, None)) is None:
            above.discard(holder)
            stack.pop()
            continue
        keys[len(stack) - 1 :], thing = pair[:1], pair[1]
        is_weight, is_open = isinstance(thing, _WEIGHTS), not is_within and _is_open(thing)
        steps += 1 + (len(thing) >> 4 if type(thing) in (list, tuple) else 0)
        if is_weight or not (is_within or is_open):
            steps += len(keys) >> 4
            yield ".".join([str(key) for key in keys if key is not ...]), thing
        if steps > _MOST_STEPS:
            raise FileError(f"it has more than the limit of {_MOST_STEPS:,} entries")
        if not (type(thing) in ATOMS or is_weight or _is_flat(thing) or id(thing) in above):
            above.add(id(thing))
            stack.append((iter(_members(thing, not is_open, seen)), not is_open, id(thing)))


def entries(found: Any, path: str) -> list[tuple[str, Any]]:
    """Return everything in a file, with a name each. What has none gets the file's."""
    stem = os.path.splitext(os.path.basename(path))[0]
    with naming(path):
        return [(name if name or _is_open(found) else stem, thing) for name, thing in _walk(found)]
