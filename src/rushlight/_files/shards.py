"""Tensors spread over several files, with a JSON index that says which file has each."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import PureWindowsPath
from typing import Any

from .._prims import Tensor
from . import atomic, headers, named, safetensors
from .errors import FileError, brief
from .mapping import before_removing
from .named_tensors import Metadata, NamedTensors, metadata_of
from .sink import Observer, Sink
from .source import Source, opened

SUFFIX = ".index.json"


def weight_map(source: Source) -> dict[str, str]:
    size = source.used = source.size_up_to(headers.MOST_HEADER_BYTES)
    index = headers.parse_json(source.read(0, size, "the index"), size, "the index")
    shard_of = index.get("weight_map")
    if not (isinstance(shard_of, dict) and all(type(each) is str for each in shard_of.values())):
        raise FileError("it is JSON, but has no weight_map from tensors' names to shards' names")
    return shard_of


def _is_inside(shard: str) -> bool:
    """Judge the name alone, since a model hub's cache makes each shard a link to elsewhere."""
    path = PureWindowsPath(shard)  # It knows both kinds of separator.
    return bool(path.parts) and not (path.anchor or ".." in path.parts or min(shard) < " ")


def read(
    source: Source, shard_of: dict[str, str], read_shard: Callable[[Source], Any]
) -> NamedTensors:
    if source.path is None:
        raise FileError("an index names files beside it, so it must be loaded by its path")
    files: dict[str, Any] = {}  # Many names for one file must not have it read many times.
    shards, tensors = {}, NamedTensors()
    for shard in dict.fromkeys(shard_of.values()):
        if not _is_inside(shard):
            raise FileError(f"the shard {brief(shard)} is not a file within the index's folder")
        path = os.path.join(os.path.dirname(source.path), shard)
        if not os.path.isfile(path):
            raise FileNotFoundError(f"{source.name}: the shard {brief(shard)} is missing")
        if (real := os.path.realpath(path)) not in files:
            with opened(path, source.access) as part:
                source.shards.append(part)
                files[real] = contents = read_shard(part)
                if not isinstance(contents, dict):
                    raise FileError("it does not hold named tensors")
            tensors.metadata |= metadata_of(contents)
            if unlisted := [name for name in contents if name not in shard_of]:
                raise FileError(
                    f"the index does not list {brief(unlisted[0])}, which {brief(shard)} has"
                )
        shards[shard] = files[real]
    for name, shard in shard_of.items():
        if name not in shards[shard]:
            raise FileError(f"the shard {brief(shard)} lacks the tensor {brief(name)}")
        tensors[name] = shards[shard][name]
    return tensors


def _grouped(tensors: Mapping[str, Tensor], most: float) -> list[dict[str, Tensor]]:
    groups: list[dict[str, Tensor]] = [{}]
    size = 0
    for name, tensor in tensors.items():
        if groups[-1] and size + tensor.nbytes > most:
            groups.append({})
            size = 0
        groups[-1][name] = tensor
        size += tensor.nbytes
    return groups


def _free_names(folder: str, stem: str, count: int) -> list[str]:
    """Name the shards as usual or, since the old ones must last until the end, nearly so."""
    for generation in itertools.count():
        mark = f".{generation}" if generation else ""
        names = [f"{stem}-{n:05}-of-{count:05}{mark}.safetensors" for n in range(1, count + 1)]
        if not any(os.path.lexists(os.path.join(folder, name)) for name in names):
            break
    return names


def _old_shards(path: str, stem: str) -> set[str]:
    """Return the shards that were written for the index at `path`, and for no other."""
    pattern = re.compile(rf"{re.escape(stem)}-\d+-of-\d+(\.\d+)?\.safetensors")
    try:
        with opened(path) as index:
            return set(filter(pattern.fullmatch, weight_map(index).values()))
    except (FileError, FileNotFoundError):
        return set()


def _remove(folder: str, names: Any) -> None:
    for name in names:
        with contextlib.suppress(OSError):
            before_removing(path := os.path.join(folder, name))
            os.unlink(path)


def write(
    path: str,
    tensors: Mapping[str, Tensor],
    metadata: Metadata,
    most_bytes: float,
    overwrite: bool,
    observer: Observer,
) -> None:
    """Write new shards, and then the index, whose renaming is the one moment of change."""
    if not overwrite:
        atomic.check_absent(path)
    folder, stem = os.path.split(path)
    stem = re.sub(r"(\.safetensors)?(\.index\.json)?$", "", stem, count=1, flags=re.IGNORECASE)
    groups = _grouped(tensors, most_bytes)
    names, old = _free_names(folder, stem, len(groups)), _old_shards(path, stem)
    if not _is_inside(names[0]):
        raise ValueError(f"save: an index cannot list a shard called {names[0]!r}; rename the file")
    shard_of = {name: shard for shard, group in zip(names, groups, strict=True) for name in group}
    total = sum(tensor.nbytes for tensor in named.flatten(tensors, {})[0].values())
    observer.expect(total)
    index = {"metadata": {"total_size": total}, "weight_map": shard_of}
    text = json.dumps(index, indent=2).encode() + b"\n"
    headers.check_written(len(text), headers.values_in(text, len(text)), len(text))
    written = []
    try:
        for shard, group in zip(names, groups, strict=True):
            with atomic.replacing(os.path.join(folder, shard), overwrite=False) as file:
                safetensors.write(Sink(file, observer), group, metadata)
            written.append(shard)
        with atomic.replacing(path, overwrite) as file:
            file.write(text)
    finally:
        # The index decides, because an interrupt can come just after it was renamed. If it cannot
        # be read, no shard is known to be spare.
        with contextlib.suppress(OSError):
            _remove(folder, old.union(written) - _old_shards(path, stem))
