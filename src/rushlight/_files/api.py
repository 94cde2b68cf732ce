"""`load` and `save`."""

from __future__ import annotations

import os
from typing import Any


def load(path: Any, map_location: Any = None, *, weights_only: bool | None = None) -> Any:
    """Open a file of tensors.

    >>> import io
    >>> numpy.save(file := io.BytesIO(), numpy.arange(3))
    >>> rushlight.load(io.BytesIO(file.getvalue()))
    tensor([0, 1, 2])
    """
    from . import errors, reading, source

    is_open = hasattr(path, "read")
    opened = source.from_file_object(path) if is_open else source.from_path(os.fsdecode(path))
    with errors.naming(opened.name):
        return reading.read(opened)
