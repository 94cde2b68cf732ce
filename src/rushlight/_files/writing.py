"""Chooses a format by name, and sees that it can hold what it is given."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from .._core import dtypes
from .._dispatch.signs import bare
from .._ops.creation.borrowed import copy_of_array
from .._prims import Tensor
from . import atomic, gguf, mapping, named, npy, pytorch, quantized, safetensors, shards
from .errors import FOREIGN_ADVICE, class_of
from .named_tensors import Metadata, metadata_of
from .sink import Observer, Sink
from .source import path_of

_NAMED_WRITERS = {"safetensors": safetensors.write, "npz": npy.write_arrays, "gguf": gguf.write}
FORMATS = ("pt", "npy", *_NAMED_WRITERS)
SHARDED = "sharded"
USUAL_SHARD_BYTES = 5 * 10**9


def format_for(name: str) -> str:
    if name.lower().endswith(shards.SUFFIX):
        return SHARDED
    extension = name.lower().rpartition(".")[2]
    return extension if extension in FORMATS and "." in name else "pt"


def _tensor(thing: Any, what: str, format: str) -> Tensor:
    if isinstance(thing, np.ndarray | np.generic):
        if thing.dtype.name not in dtypes.BY_NAME:
            raise TypeError(f"save: {what} is of NumPy's type {thing.dtype}, which no tensor has")
        return copy_of_array(np.asarray(thing))
    if not isinstance(thing, Tensor):
        advice = "PyTorch's format, .pt, holds containers and numbers too"
        raise TypeError(
            f"save: {what} is a {class_of(thing)}, but {format} needs a tensor there; "
            f"{FOREIGN_ADVICE if hasattr(thing, '__dlpack__') else advice}"
        )
    return quantized.savable(bare(thing))


def _named(thing: Any, format: str) -> dict[str, Tensor]:
    if not isinstance(thing, Mapping):
        raise TypeError(
            f"save: {format} holds a dict from names to tensors, not a {class_of(thing)}"
        )
    for name in thing:
        if not isinstance(name, str):
            raise TypeError(f"save: {format} needs strings as names, not {name!r}")
        # GGUF's names are any bytes, and those that are not UTF-8 load as surrogates.
        if not named.is_text(name, "surrogateescape" if format == ".gguf" else "strict"):
            raise ValueError(
                f"save: {format} cannot hold the name {name!r}, which has a lone surrogate; .pt can"
            )
    return {name: _tensor(member, f"obj[{name!r}]", format) for name, member in thing.items()}


def _checked_metadata(thing: Any, given: Any) -> Metadata:
    if given is None:
        return metadata_of(thing)
    if not (isinstance(given, Mapping) and all(isinstance(key, str) for key in given)):
        raise TypeError("save: metadata must be a dict whose keys are strings")
    if named.RECORD_KEY in given:
        raise ValueError(f"save: the metadata key {named.RECORD_KEY!r} is Rushlight's own")
    return dict(given)


def _writer(thing: Any, format: str, metadata: Metadata) -> Callable[[Sink], None]:
    if format == "pt":
        return partial(pytorch.write, thing=thing, metadata=metadata)
    if format == "npy":
        tensor = _tensor(thing, "obj", ".npy")
        if metadata:
            raise ValueError("save: .npy cannot hold metadata; .npz can")
        return partial(npy.write_array, tensor=tensor)
    return partial(_NAMED_WRITERS[format], tensors=_named(thing, f".{format}"), metadata=metadata)


def save(
    thing: Any,
    target: Any,
    overwrite: bool = True,
    format: str | None = None,
    metadata: Any = None,
    shard_bytes: int | None = None,
    observer: Observer | None = None,
) -> None:
    is_open, observer = hasattr(target, "write"), observer or Observer()
    name = (path_of(target) or "") if is_open else os.fsdecode(target)
    if format not in (None, *FORMATS):
        raise ValueError(f"save: the format {format!r} is not one of {', '.join(FORMATS)}")
    chosen, metadata = format or format_for(name), _checked_metadata(thing, metadata)
    if chosen == "safetensors" and not is_open and format_for(name) == SHARDED:
        chosen = SHARDED
    if (chosen == SHARDED and is_open) or (chosen != SHARDED and shard_bytes is not None):
        raise ValueError(f"save: shards need a path that ends in .safetensors{shards.SUFFIX}")
    if chosen == SHARDED:
        most = USUAL_SHARD_BYTES if shard_bytes is None else shard_bytes
        if not (isinstance(most, int | float | np.integer) and most > 0):
            raise ValueError(f"save: max_shard_size must be a number of bytes, not {most!r}")
        shards.write(
            name, _named(thing, ".safetensors"), metadata, float(most), overwrite, observer
        )
        return
    write = _writer(thing, chosen, metadata)
    if not is_open:
        with atomic.replacing(name, overwrite) as file:
            write(Sink(file, observer))
        return
    if isinstance(target, io.TextIOBase):
        raise TypeError("save: the file is open as text; open it with mode 'wb'")
    # Asking a spooled file for its descriptor would move it to the disk; it has no name till then.
    if getattr(target, "name", None) is not None:
        with contextlib.suppress(AttributeError, OSError):
            mapping.detach_from(target.fileno())
    write(sink := Sink(target, observer))
    sink.flush()
