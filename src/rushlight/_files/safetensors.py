"""The safetensors format: a length, a JSON header, and the tensors' bytes with no gaps."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any

from .._core import dtypes
from .._prims import Tensor, view
from . import named
from .errors import FileError, brief, check_header_size, check_written_size, naming
from .quantized import unreadable
from .shapes import checked_count, checked_shape
from .sink import Sink
from .source import Source

_TYPES = {
    "BOOL": dtypes.bool_,
    "U8": dtypes.uint8,
    "I8": dtypes.int8,
    "U16": dtypes.uint16,
    "I16": dtypes.int16,
    "U32": dtypes.uint32,
    "I32": dtypes.int32,
    "U64": dtypes.uint64,
    "I64": dtypes.int64,
    "F16": dtypes.float16,
    "BF16": dtypes.bfloat16,
    "F32": dtypes.float32,
    "F64": dtypes.float64,
    "C64": dtypes.complex64,
}
_TYPE_NAMES = {dtype: name for name, dtype in _TYPES.items()}
_METADATA = "__metadata__"
_ALIGNMENT = 64


def read(source: Source) -> named.NamedTensors:
    length = int.from_bytes(source.read(0, 8, "the header's length"), "little")
    source.check_holds(8, length, "the header")
    check_header_size(length)
    header = named.parse_json(source.read(8, length, "the header"), "the header")
    metadata = header.pop(_METADATA, None) or {}
    if not (isinstance(metadata, dict) and all(type(v) is str for v in metadata.values())):
        raise FileError(f"{_METADATA} must map strings to strings")
    tensors, spans = {}, []
    for name, entry in header.items():
        with naming(f"tensor {brief(name)}"):
            start, stop = _span(entry)
            tensors[name] = _tensor(source, name, entry, 8 + length + start, stop - start)
        spans.append((start, stop, name))
    _check_tiled(spans, source.size - 8 - length)
    return named.restore(tensors, metadata, metadata.pop(named.RECORD_KEY, None))


def _span(entry: Any) -> tuple[int, int]:
    offsets = entry.get("data_offsets") if isinstance(entry, dict) else None
    if not (isinstance(offsets, list) and len(offsets) == 2):
        raise FileError("its entry has no pair of data_offsets")
    start, stop = (checked_count(offset, "an offset") for offset in offsets)
    if stop < start:
        raise FileError(f"its data_offsets {offsets} run backwards")
    return start, stop


def _tensor(source: Source, name: str, entry: dict[str, Any], start: int, nbytes: int) -> Tensor:
    shape, kind = checked_shape(entry.get("shape")), entry.get("dtype")
    if not isinstance(kind, str):
        raise FileError(f"its dtype is {brief(kind)}, not a name")
    source.check_holds(start, nbytes, "its data")
    if kind not in _TYPES:
        return unreadable(shape, kind, f"{source.name}: tensor {brief(name)}")
    dtype = _TYPES[kind]
    if (needed := math.prod(shape) * dtype.itemsize) != nbytes:
        raise FileError(
            f"shape {list(shape)} of {kind} takes {needed:,} bytes, but its data_offsets "
            f"span {nbytes:,}"
        )
    return view(source.elements(start, nbytes, dtype), shape, None, 0, dtype)


def _check_tiled(spans: list[tuple[int, int, str]], size: int) -> None:
    position = 0
    for start, stop, name in sorted(spans):
        if start != position:
            fault = "overlaps the one before it" if start < position else "has a gap before it"
            raise FileError(f"tensor {brief(name)} {fault}")
        position = stop
    if position != size:
        raise FileError(f"the tensors take {position:,} bytes, but {size:,} follow the header")


def write(sink: Sink, tensors: Mapping[str, Tensor], metadata: named.Metadata) -> None:
    strings = {k: v for k, v in metadata.items() if named.is_text(k) and named.is_text(v)}
    plain, record = named.flatten(tensors, {k: v for k, v in metadata.items() if k not in strings})
    if record:
        strings[named.RECORD_KEY] = record
    if _METADATA in plain:
        raise ValueError(f"save: safetensors keeps the name {_METADATA!r} for itself")
    # The format allows no padding, so only putting the widest first keeps them all aligned.
    order = sorted(plain, key=lambda name: -plain[name].itemsize)
    header: dict[str, Any] = ({_METADATA: strings} if strings else {}) | dict.fromkeys(plain)
    position = 0
    for name in order:
        tensor = plain[name]
        if tensor.dtype not in _TYPE_NAMES:
            raise TypeError(
                f"save: safetensors cannot hold {name!r}, which is {tensor.dtype}; .pt and .npz can"
            )
        header[name] = {
            "dtype": _TYPE_NAMES[tensor.dtype],
            "shape": tensor.shape,
            "data_offsets": [position, position + tensor.nbytes],
        }
        position += tensor.nbytes
    text = json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode()
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    check_written_size(len(text))
    sink.observer.expect(position)
    sink.write(len(text).to_bytes(8, "little") + text)
    for name in order:
        sink.write_tensor(plain[name])
