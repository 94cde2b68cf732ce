"""Private mappings of files."""

from __future__ import annotations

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
        self.madvise(mmap.MADV_DONTNEED, start - start % mmap.PAGESIZE, nbytes)


_mappings: weakref.WeakValueDictionary[int, FileMapping] = weakref.WeakValueDictionary()


def map_file(descriptor: int, name: str) -> FileMapping | None:
    """Return None if the file system cannot map, or mappings would use up the descriptors."""
    if _KEEPS_DESCRIPTOR and len(_mappings) >= os.sysconf("SC_OPEN_MAX") // 2:
        return None
    options: dict[str, Any] = {} if _KEEPS_DESCRIPTOR else {"trackfd": False}
    try:
        mapping = FileMapping(descriptor, 0, mmap.MAP_PRIVATE | _NO_RESERVE, **options)
    except (OSError, ValueError):
        return None
    mapping.name, mapping.status, mapping.storages = name, os.fstat(descriptor), weakref.WeakSet()
    _mappings[id(mapping)] = mapping
    return mapping


def detach_from(descriptor: int) -> None:
    """See that no tensor reads from a file that is about to be written in place."""
    status = os.fstat(descriptor)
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
