"""The safetensors format: a length, a JSON header, and the tensors' bytes with no gaps."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._core import dtypes
from .._core.layout import Shape
from .._prims import Tensor, view
from . import headers, named, quantized
from .errors import FileError, brief, naming
from .named_tensors import Metadata, NamedTensors
from .shapes import checked_count, checked_shape
from .sink import Sink
from .source import Source

_TYPES: dict[str, Any] = {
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
    "F8_E4M3": dtypes.float8_e4m3fn,
    "F8_E4M3FNUZ": dtypes.float8_e4m3fnuz,
    "F8_E5M2": dtypes.float8_e5m2,
    "F8_E5M2FNUZ": dtypes.float8_e5m2fnuz,
    "F8_E8M0": dtypes.float8_e8m0fnu,
}
_TYPE_NAMES = {dtype: name for name, dtype in _TYPES.items()}
_METADATA = "__metadata__"
_ALIGNMENT = 64


class _Entry(NamedTuple):
    start: int
    nbytes: int
    shape: Shape
    kind: str


def read(source: Source) -> NamedTensors:
    length = int.from_bytes(source.read(0, 8, "the header's length"), "little")
    if source.known_size is not None:
        source.check_holds(8, length, "the header")
    headers.check_size(length)
    text, base = source.read(8, length, "the header"), 8 + length
    header = headers.parse_json(text, source.known_size, "the header")
    metadata = header.pop(_METADATA, None) or {}
    if not (isinstance(metadata, dict) and all(type(v) is str for v in metadata.values())):
        raise FileError(f"{_METADATA} must map strings to strings")
    entries = {}
    for name, fields in header.items():
        with naming(f"tensor {brief(name)}"):
            entry = entries[name] = _parse_entry(fields, base)
            source.check_holds(entry.start, entry.nbytes, "its data")
    source.used = _end_of(entries, base)
    if not source.is_stream and source.used != (size := source.size_up_to()):
        raise FileError(
            f"the tensors take {source.used - base:,} bytes, but {size - base:,} follow the header"
        )
    source.read_ahead([(e.start, e.nbytes) for e in entries.values() if e.kind in _TYPES])
    tensors = {name: _tensor(source, name, entry) for name, entry in entries.items()}
    return named.restore(source, tensors, metadata, metadata.pop(named.RECORD_KEY, None))


def _parse_entry(fields: Any, base: int) -> _Entry:
    offsets = fields.get("data_offsets") if isinstance(fields, dict) else None
    if not (isinstance(offsets, list) and len(offsets) == 2):
        raise FileError("its entry has no pair of data_offsets")
    start, stop = (checked_count(offset, "an offset") for offset in offsets)
    if stop < start:
        raise FileError(f"its data_offsets {offsets} run backwards")
    shape, kind = checked_shape(fields.get("shape")), fields.get("dtype")
    if not isinstance(kind, str):
        raise FileError(f"its dtype is {brief(kind)}, not a name")
    if kind in _TYPES and (needed := math.prod(shape) * _TYPES[kind].itemsize) != stop - start:
        raise FileError(
            f"shape {list(shape)} of {kind} takes {needed:,} bytes, but its data_offsets "
            f"span {stop - start:,}"
        )
    return _Entry(base + start, stop - start, shape, kind)


def _end_of(entries: dict[str, _Entry], position: int) -> int:
    """Check that the tensors follow one another from a position."""
    for name, entry in sorted(entries.items(), key=lambda item: item[1]):
        if entry.start != position:
            fault = "overlaps the one" if entry.start < position else "has a gap"
            raise FileError(f"tensor {brief(name)} {fault} before it")
        position += entry.nbytes
    return position


def _tensor(source: Source, name: str, entry: _Entry) -> Tensor:
    if (dtype := _TYPES.get(entry.kind)) is None:
        return quantized.unreadable(entry.shape, entry.kind, f"{source.name}: tensor {brief(name)}")
    return view(source.elements(entry.start, entry.nbytes, dtype), entry.shape, None, 0, dtype)


def write(sink: Sink, tensors: Mapping[str, Tensor], metadata: Metadata) -> None:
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
    size = len(text) + position
    headers.check_written(len(text), headers.values_in(text, size), size)
    sink.observer.expect(position)
    sink.write(len(text).to_bytes(8, "little") + text)
    for name in order:
        sink.write_tensor(plain[name])
