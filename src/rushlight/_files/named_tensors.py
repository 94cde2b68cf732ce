"""What `load` gives for a file of tensors with names."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

Metadata = dict[str, Any]


class NamedTensors(dict[str, Any]):
    """A file's tensors by name. `save` writes its `metadata` too."""

    def __init__(self, entries: Any = (), metadata: Mapping[str, Any] | None = None) -> None:
        super().__init__(entries)
        self.metadata: Metadata = dict(metadata or {})

    def copy(self) -> NamedTensors:
        return NamedTensors(self, self.metadata)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild_named_tensors, (), vars(self), None, iter(self.items())


def _rebuild_named_tensors() -> NamedTensors:
    """Unpickle what `load` gives. Pickles name this as `rushlight._rebuild_named_tensors`."""
    return NamedTensors()


def metadata_of(thing: Any) -> Metadata:
    return dict(thing.metadata) if isinstance(thing, NamedTensors) else {}
