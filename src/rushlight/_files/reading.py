"""Tells the formats apart by their contents.

Each is imported when it is met, since importing them all takes longer than opening a model.
"""

from __future__ import annotations

import json
from typing import Any

from .errors import FileError, naming
from .mapping import fetch_now
from .placement import Options, Placement
from .source import Source, from_file_object, from_path

_START = 4096


def format_of(source: Source) -> str:
    start = source.read(0, min(source.size, _START), "the start")
    has_header = start[8:].lstrip().startswith(b"{")
    if has_header and start[4:8] == bytes(4):  # Its length may happen to spell another's magic.
        return "safetensors"
    if start.startswith(b"\x93NUMPY"):
        return "npy"
    if start.startswith(b"GGUF"):
        return "gguf"
    if start.startswith((b"PK\3\4", b"PK\5\6")):
        return "zip"
    if start.decode(json.detect_encoding(start), "replace").lstrip().startswith("{"):
        return "index"
    if has_header and (b"\0" in start[:8] or not start[:8].isascii()):  # Its length is absurd.
        return "safetensors"
    if start.startswith((b"\x80\2", b"\x80\3", b"\x80\4", b"\x80\5")):
        return "pickle"
    raise FileError(_why_unknown(start))


def _why_unknown(start: bytes) -> str:
    if not start:
        return "the file is empty"
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, not the data; `git lfs pull` fetches that"
    if start.startswith(b"\x1f\x8b"):
        return "it is compressed with gzip; unpack it, or load gzip.open(path)"
    if start[257:262] == b"ustar":
        return "it is a tar archive, as PyTorch wrote before 0.1.10; that format is not supported"
    cause = "it is truncated, or it is not" if len(start) < 16 else "it is not"
    return f"{cause} a safetensors, .npy, .npz, GGUF or PyTorch file: it starts {start[:16]!r}"


def read(source: Source, options: Options, is_shard: bool = False) -> Any:
    """Return what a file holds, with its tensors where `options` puts them."""
    match format_of(source):
        case "safetensors":
            from . import safetensors

            return _placed(safetensors.read(source), options.place)
        case "npy":
            from . import npy

            return _placed(npy.read_array(source), options.place)
        case "gguf":
            from . import gguf

            return _placed(gguf.read(source), options.place)
        case "pickle":
            from . import pytorch

            return pytorch.read_legacy(source, options)
        case "zip":
            from . import archive, npy, pytorch

            contents = archive.Archive(source)
            if folder := pytorch.folder_in(contents):
                return pytorch.read(contents, folder, options)
            return _placed(npy.read_arrays(contents), options.place)
        case "index" if not is_shard:
            from . import shards

            return shards.read(source, lambda shard: read(shard, options, is_shard=True))
    raise FileError("it is an index, not a shard")


def _placed(found: Any, place: Placement) -> Any:
    if isinstance(found, dict):
        found.update({name: place.tensor(tensor) for name, tensor in found.items()})
        return found
    return place.tensor(found)


def load(path: Any, options: Options, may_map: bool) -> Any:
    source = from_file_object(path) if hasattr(path, "read") else from_path(path, may_map)
    with naming(source.name):
        found = read(source, options)
        for flat in source.unchecked:
            fetch_now(flat)
    return found
