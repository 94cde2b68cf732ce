"""A dictionary whose keys may be tensors, since it compares them by identity."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, MutableMapping
from typing import Any


class WeakIdKeyDictionary(MutableMapping[Any, Any]):
    """Drops an entry when nothing else holds its key."""

    def __init__(self, dict: Any = None) -> None:
        self._entries: Any = {}
        self.update(dict or {})

    def __getitem__(self, key: object) -> Any:
        return self._entries[id(key)][1]

    def __setitem__(self, key: object, value: object) -> None:
        entries, number = self._entries, id(key)
        entries[number] = weakref.ref(key, lambda _: entries.pop(number, None)), value

    def __delitem__(self, key: object) -> None:
        del self._entries[id(key)]

    def __iter__(self) -> Iterator[Any]:
        return iter([key for ref, _ in [*self._entries.values()] if (key := ref()) is not None])

    def __len__(self) -> int:
        return len(self._entries)
