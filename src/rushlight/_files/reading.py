"""Tells the formats apart by their contents.

Each is imported when it is met, since importing them all takes longer than opening a model.
"""

from __future__ import annotations

from typing import Any

from . import headers
from .errors import FileError
from .placement import Options, Placement
from .source import Source

_START = 512
# Protocols 0 and 1 have no mark, and begin with the number that PyTorch's older format starts with.
_PICKLE_STARTS = (b"\x80\2", b"\x80\3", b"\x80\4", b"\x80\5", b"L11954703")


def _format_of(source: Source) -> str | None:
    start = source.read(0, source.size_up_to(9), "the start")
    # It has no mark of its own, and its header's length may happen to spell another's.
    if len(start) == 9 and start[4:8] == bytes(4) and start[8] in b"{ \t\r\n":
        return "safetensors"
    if start.startswith(b"\x93NUMPY"):
        return "npy"
    if start.startswith(b"GGUF"):
        return "gguf"
    if start.startswith((b"PK\3\4", b"PK\5\6")):
        return "zip"
    return "pickle" if start.startswith(_PICKLE_STARTS) else None


def _why_unknown(source: Source) -> str:
    start = bytes(source.read(0, source.size_up_to(_START), "the start"))
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, not the data; `git lfs pull` fetches that"
    if start.startswith(b"\x1f\x8b"):
        return "it is compressed with gzip; unpack it, or load gzip.open(path)"
    if start[8:9] == b"{" and not start[:8].isascii():
        length = int.from_bytes(start[:8], "little")
        return f"it is damaged: as safetensors, its header needs {length:,} bytes"
    if start[257:262] == b"ustar":
        return "it is a tar archive, as PyTorch wrote before 0.1.10; that format is not supported"
    cause = "it is truncated, or it is not" if len(start) < 16 else "it is not"
    return (
        f"{cause} a safetensors, .npy, .npz, GGUF or PyTorch file, or a whole JSON index of up to "
        f"{headers.MOST_HEADER_BYTES:,} bytes: it starts {start[:16]!r}"
    )


def read(source: Source, options: Options, is_shard: bool = False) -> Any:
    """Return what a file holds, with its tensors where `options` puts them."""
    match _format_of(source):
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
    if (source.known_size or 0) > headers.MOST_HEADER_BYTES:
        raise FileError(_why_unknown(source))
    from . import shards

    try:
        index = shards.weight_map(source)
    except headers.NotJson:
        raise FileError(_why_unknown(source)) from None
    if is_shard:
        raise FileError("it is an index, not a shard")
    return shards.read(source, index, lambda shard: read(shard, options, is_shard=True))


def _placed(found: Any, place: Placement) -> Any:
    if isinstance(found, dict):
        found.update({name: place.tensor(tensor) for name, tensor in found.items()})
        return found
    return place.tensor(found)
