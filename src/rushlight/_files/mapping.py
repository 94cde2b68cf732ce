"""Private mappings of files."""

from __future__ import annotations

import contextlib
import mmap
import os
import sys
import weakref
from typing import Any

import numpy as np

from .._core.dtypes import Array
from .._prims import Tensor
from . import memory

# Without it, Linux refuses a writable mapping of a file that is larger than memory.
_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0
_KEEPS_DESCRIPTOR = sys.version_info < (3, 13)


class FileMapping(mmap.mmap):
    """A copy-on-write mapping of a whole file, which lasts as long as any array over it."""

    name: str
    status: os.stat_result
    storages: weakref.WeakSet[Any]

    def array(self, start: int, nbytes: int) -> Array:
        return np.frombuffer(self, np.uint8, nbytes, start)

    def tensor(self, start: int, nbytes: int) -> Tensor:
        flat = memory.sharing(self.array(start, nbytes))
        self.storages.add(flat._storage)
        return flat

    def release(self, start: int = 0, nbytes: int = sys.maxsize >> 1) -> None:
        """Take the file, or about a span of it, out of resident memory. That undoes writes."""
        if sys.platform != "win32":  # Windows takes such pages back when it needs them.
            self.madvise(mmap.MADV_DONTNEED, start - start % mmap.PAGESIZE, nbytes)


_mappings: weakref.WeakValueDictionary[int, FileMapping] = weakref.WeakValueDictionary()


def map_file(descriptor: int, name: str) -> FileMapping | None:
    """Return None if the file system cannot map, or mappings would use up the descriptors."""
    options: dict[str, Any]
    if sys.platform == "win32":
        options = {"access": mmap.ACCESS_COPY}
    elif not _KEEPS_DESCRIPTOR:
        options = {"flags": mmap.MAP_PRIVATE | _NO_RESERVE, "trackfd": False}
    elif len(_mappings) < os.sysconf("SC_OPEN_MAX") // 2:
        options = {"flags": mmap.MAP_PRIVATE | _NO_RESERVE}
    else:
        return None
    try:
        mapping = FileMapping(descriptor, 0, **options)
    except (OSError, ValueError):
        return None
    mapping.name, mapping.status, mapping.storages = name, os.fstat(descriptor), weakref.WeakSet()
    _mappings[id(mapping)] = mapping
    return mapping


def before_removing(path: str) -> None:
    """Windows will not replace or delete a file that is mapped, so its tensors must leave it."""
    if sys.platform == "win32":
        with contextlib.suppress(FileNotFoundError):
            detach_from(path)


def detach_from(file: int | str) -> None:
    """See that no tensor reads from a file that is about to be written in place."""
    status = os.stat(file)
    for reference in _mappings.valuerefs():
        if (mapping := reference()) is None or not os.path.samestat(mapping.status, status):
            continue
        while mapping.storages:
            if status.st_size >= len(mapping):
                memory.move_to_own_memory(mapping.storages.pop())
            else:
                reason = "the file was truncated while this tensor was mapped from it"
                advice = "save to the path rather than to an open file, or load without mmap=True"
                memory.make_unusable(mapping.storages.pop(), f"{mapping.name}: {reason}; {advice}")
