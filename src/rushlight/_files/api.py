"""`load` and `save`. The formats are imported on first use."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import IO, Any

File = str | bytes | os.PathLike[str] | os.PathLike[bytes] | IO[bytes]


def _one_file(function: str, path: File | None, alias: File | None) -> Any:
    """Return the file, which PyTorch calls `f`."""
    if (path is None) == (alias is None):
        raise TypeError(f"{function}: give one file, as a path or an open file")
    file = alias if path is None else path
    if hasattr(file, "read" if function == "load" else "write") and not hasattr(file, "__fspath__"):
        return file
    if not isinstance(file, str | bytes | os.PathLike):
        raise TypeError(f"{function}: expected a path or an open file, not {type(file).__name__}")
    if isinstance(file, bytes) and b"\0" in file:
        raise ValueError(f"{function}: these bytes are not a path; put contents in an io.BytesIO")
    return os.fsdecode(file)


def load(
    path: File | None = None,
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    encoding: str = "utf-8",
    f: File | None = None,
) -> Any:
    """Open a safetensors, `.npy`, `.npz`, GGUF or PyTorch file, or an index of shards.

    The contents tell the format, and an open file is left just after the object that was read.
    Named tensors come in a dict that has the file's `metadata`. Tensors own their memory unless
    `mmap` is True. They are on the CPU unless `map_location` moves them: it is a device, a dict of
    devices, or `function(storage, location)`.

    No code from the file runs. What is not plain data becomes a `serialization.Placeholder`, unless
    `weights_only` is False or `serialization.safe_globals` lists its class, and it can be rebuilt
    as data. `pickle_module` changes nothing.

    >>> import io
    >>> rushlight.save({"weight": rushlight.ones(2), "epoch": 3}, file := io.BytesIO())
    >>> rushlight.load(io.BytesIO(file.getvalue()))
    {'weight': tensor([1., 1.]), 'epoch': 3}
    """
    from . import placement, reading, source

    options = placement.Options(placement.Placement(map_location), encoding, weights_only)
    access = source.Access.MAP if mmap else source.Access.READ
    with source.opened(_one_file("load", path, f), access) as opened:
        return reading.read(opened, options)


def get_unsafe_globals_in_checkpoint(f: File) -> list[str]:
    """Return the names in a file that `load` gives placeholders for, unless they are listed.

    >>> import datetime, io
    >>> rushlight.save([rushlight.ones(2), datetime.date(2024, 2, 29)], file := io.BytesIO())
    >>> rushlight.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(file.getvalue()))
    ['datetime.date']
    """
    from . import placement, reading, source

    names: set[str] = set()
    with source.opened(_one_file("load", f, None), source.Access.LIST) as opened:
        reading.read(opened, placement.Options(placement.Placement(), refused=names))
        opened.used = 0  # An open file stays where it was, to be loaded next.
    return sorted(names)


def save(
    obj: Any,
    path: File | None = None,
    overwrite: bool = True,
    pickle_protocol: int = 2,
    *,
    format: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    max_shard_size: int | None = None,
    f: File | None = None,
    pickle_module: Any = None,
    _use_new_zipfile_serialization: bool = True,
    _disable_byteorder_record: bool = False,
) -> None:
    """Write tensors to a file, which takes the old one's place only once it is whole.

    The extension, or `format`, picks "safetensors", "npz" or "gguf" for a dict of tensors, or "npy"
    for one. Anything else gets "pt", PyTorch's format, which holds any picklable object. A
    name that ends in `.index.json` gets safetensors shards of `max_shard_size` bytes. PyTorch's
    keywords about pickling change nothing.

    >>> import io
    >>> weights, file = {"weight": rushlight.ones(2)}, io.BytesIO()
    >>> rushlight.save(weights, file, format="gguf", metadata={"general.name": "tiny"})
    >>> rushlight.load(io.BytesIO(file.getvalue())).metadata
    {'general.name': 'tiny'}
    """
    from . import writing

    target = _one_file("save", path, f)
    writing.save(obj, target, bool(overwrite), format, metadata, max_shard_size)
