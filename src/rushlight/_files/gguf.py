"""GGUF, the format of ggml and llama.cpp: typed metadata, a list of tensors, and their bytes."""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core import dtypes, layout
from .._kernel.quantized.schemes import BLOCK_SCHEMES
from .._ops.quantized.packed import from_blocks
from .._prims import Tensor, view
from . import headers, named, quantized
from .errors import FileError, brief, naming
from .gguf_metadata import Reader, encode_string, encode_value
from .named_tensors import Metadata, NamedTensors
from .shapes import check_rank, checked_shape
from .sink import Sink
from .source import Source

_MAGIC = b"GGUF"
_VERSION = 3
_ALIGNMENT_KEY, _USUAL_ALIGNMENT, _LARGEST_ALIGNMENT = "general.alignment", 32, 1 << 24
_SMALLEST_PAIR, _SMALLEST_ENTRY = 13, 24  # In bytes.
_VALUES_PER_ENTRY = 8  # A tensor costs about as much to read as so many numbers.
_LONGEST_NAME, _LONGEST_KEY, _MOST_DIMENSIONS = 63, 0xFFFF, 4  # The limits of ggml.

_TYPES = {
    0: "float32",
    1: "float16",
    2: "q4_0",
    3: "q4_1",
    6: "q5_0",
    7: "q5_1",
    8: "q8_0",
    12: "q4_k",
    13: "q5_k",
    14: "q6_k",
    24: "int8",
    25: "int16",
    26: "int32",
    27: "int64",
    28: "float64",
    30: "bfloat16",
}
_CODES = {name: code for code, name in _TYPES.items()}
# Each has its name, and the elements and the bytes in a block.
_UNSUPPORTED = {
    9: ("Q8_1", 32, 36),
    10: ("Q2_K", 256, 84),
    11: ("Q3_K", 256, 110),
    15: ("Q8_K", 256, 292),
    16: ("IQ2_XXS", 256, 66),
    17: ("IQ2_XS", 256, 74),
    18: ("IQ3_XXS", 256, 98),
    19: ("IQ1_S", 256, 50),
    20: ("IQ4_NL", 32, 18),
    21: ("IQ3_S", 256, 110),
    22: ("IQ2_S", 256, 82),
    23: ("IQ4_XS", 256, 136),
    29: ("IQ1_M", 256, 56),
    34: ("TQ1_0", 256, 54),
    35: ("TQ2_0", 256, 66),
    39: ("MXFP4", 32, 17),
    40: ("NVFP4", 64, 36),
    41: ("Q1_0", 128, 18),
}


def _is_alignment(number: object) -> bool:
    if not isinstance(number, int | np.integer):
        return False
    return 0 < int(number) <= _LARGEST_ALIGNMENT and int(number).bit_count() == 1


def read(source: Source) -> NamedTensors:
    version = source.read(len(_MAGIC), 4, "the version")
    order: Any = "big" if version[:2] == bytes(2) else "little"
    if (number := int.from_bytes(version, order)) not in (2, 3):
        raise FileError(f"GGUF version {number} is not supported; versions 2 and 3 are")
    reader = Reader(source, 8, order)
    tensor_count, pair_count = reader.numbers("QQ")
    reader.expect(
        (tensor_count + pair_count) * _VALUES_PER_ENTRY,
        tensor_count * _SMALLEST_ENTRY + pair_count * _SMALLEST_PAIR,
        f"a header of {tensor_count:,} tensors and {pair_count:,} metadata values",
    )
    metadata = _read_table(reader, pair_count, "metadata", Reader.value)
    entries = _read_table(reader, tensor_count, "tensor", _read_entry)
    alignment = metadata.get(_ALIGNMENT_KEY, _USUAL_ALIGNMENT)
    if not _is_alignment(alignment):
        raise FileError(f"{_ALIGNMENT_KEY} is {brief(alignment)}, not a power of two up to 2**24")
    base = position = reader.position + -reader.position % int(alignment)
    places = {}
    for name in sorted(entries, key=lambda name: entries[name][2]):
        shape, code, offset = entries[name]
        with naming(f"tensor {brief(name)}"):
            kind, nbytes = _measure(shape, code)
            if offset % int(alignment):
                raise FileError(f"its offset {offset:,} is not a multiple of {alignment}")
            if nbytes and base + offset < position:
                raise FileError("it overlaps the one before it")
            start = base + offset if nbytes else 0
            source.check_holds(start, nbytes, "its data")
        places[name] = kind, shape, range(start, start + nbytes)
        position = max(position, start + nbytes)
    source.read_ahead([(s.start, len(s)) for kind, _, s in places.values() if kind in _CODES])
    source.used = _end(source, max(reader.position, position * bool(entries)), int(alignment))
    tensors = {name: _tensor(source, name, *places[name], order) for name in entries}
    return named.restore(source, tensors, metadata, metadata.pop(named.RECORD_KEY, None))


def _end(source: Source, position: int, alignment: int) -> int:
    """Return where the padding after the last data ends. Some writers leave it out."""
    stop = source.size_up_to(position + -position % alignment)
    padding = source.read(position, stop - position, "the padding") if position < stop else b""
    return stop - len(padding.lstrip(b"\0"))


def _read_table(reader: Reader, count: int, what: str, read_one: Any) -> dict[str, Any]:
    table = {}
    for _ in range(count):
        (name,) = reader.strings(1)
        with naming(f"{what} {brief(name)}"):
            if name in table:
                raise FileError("it appears twice")
            table[name] = read_one(reader)
    return table


def _read_entry(reader: Reader) -> tuple[layout.Shape, int, int]:
    (rank,) = reader.numbers("I")
    check_rank(rank)
    *sizes, code, offset = reader.numbers(f"{rank}QIQ")
    return checked_shape(sizes[::-1]), code, offset


def _measure(shape: layout.Shape, code: int) -> tuple[str, int]:
    """Return a type's name, and the bytes that a tensor takes, as far as they are known."""
    if code in _UNSUPPORTED:
        kind, block, block_bytes = _UNSUPPORTED[code]
    elif code not in _TYPES:
        return f"GGUF type {code}", 0
    elif (kind := _TYPES[code]) in BLOCK_SCHEMES:
        block, block_bytes = BLOCK_SCHEMES[kind].block, BLOCK_SCHEMES[kind].block_bytes
    else:
        block, block_bytes = 1, dtypes.named(kind).itemsize
    if math.prod(shape[-1:]) % block:
        raise FileError(f"{kind} has blocks of {block}, which do not divide shape {list(shape)}")
    return kind, math.prod(shape) // block * block_bytes


def _tensor(
    source: Source, name: str, kind: str, shape: layout.Shape, span: range, order: str
) -> Tensor:
    if kind in dtypes.BY_NAME:
        dtype = dtypes.named(kind)
        return view(source.elements(span.start, len(span), dtype, order), shape, None, 0, dtype)
    if kind in BLOCK_SCHEMES and order == "little":
        # The scales in a block are halves, so it is aligned as they are.
        return from_blocks(kind, source.elements(span.start, len(span), dtypes.float16), shape)
    kind = f"big-endian {kind}" if kind in BLOCK_SCHEMES else kind
    return quantized.unreadable(shape, kind, f"{source.name}: tensor {brief(name)}")


def _stored(name: str, tensor: Tensor, is_part: bool) -> tuple[int, Tensor]:
    """Return a tensor's type code, and a plain tensor with its bytes."""
    if len(name.encode(errors="surrogateescape")) > _LONGEST_NAME or "\0" in name:
        raise ValueError(
            f"save: GGUF cannot hold the name {brief(name)}; ggml's limit is {_LONGEST_NAME} "
            "bytes, none of them zero"
        )
    if tensor.dim() > _MOST_DIMENSIONS:
        raise ValueError(
            f"save: GGUF cannot hold {name!r}, which has {tensor.dim()} dimensions; ggml's limit "
            f"is {_MOST_DIMENSIONS}"
        )
    kind = quantized.type_name(tensor)
    if (rows := quantized.rows_of_blocks(tensor)) is not None:
        return _CODES[kind], rows
    if is_part and kind == "uint8":
        kind = "int8"
    if kind not in _CODES:
        raise TypeError(
            f"save: GGUF cannot hold {name!r}, which is {tensor.dtype}; cast it to a float or a "
            "signed integer type, or use another format"
        )
    return _CODES[kind], tensor


def _encode_metadata(metadata: Metadata) -> tuple[list[bytes], int]:
    """Return the pairs' bytes, and how many values they have."""
    pairs: list[bytes] = []
    values = 0
    for key, value in metadata.items():
        try:
            if not 0 < len(key.encode(errors="surrogateescape")) <= _LONGEST_KEY or "\0" in key:
                raise ValueError(f"a GGUF key has from 1 to {_LONGEST_KEY:,} bytes, and no zeros")
            data, count = encode_value(value)
        except (OverflowError, TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"save: metadata {brief(key)}: {error}") from None
        pairs += encode_string(key), data
        values += count
    return pairs, values


def write(sink: Sink, tensors: Mapping[str, Tensor], metadata: Metadata) -> None:
    plain, record = named.flatten(tensors, {}, holds_blocks=True)
    metadata = metadata | ({named.RECORD_KEY: record} if record else {})
    alignment = metadata.get(_ALIGNMENT_KEY, _USUAL_ALIGNMENT)
    if not (_is_alignment(alignment) and type(alignment) in (int, np.uint32)):
        raise ValueError(
            f"save: {_ALIGNMENT_KEY} is {alignment!r}, not a power of two up to 2**24 that is an "
            "int or a uint32"
        )
    pairs, values = _encode_metadata(metadata)
    header = [_MAGIC, struct.pack("<IQQ", _VERSION, len(plain), len(metadata)), *pairs]
    contents, offset = [], 0
    for name, tensor in plain.items():
        code, stored = _stored(name, tensor, is_part=name not in tensors)
        rank = tensor.dim()
        entry = struct.pack(f"<I{rank}QIQ", rank, *tensor.shape[::-1], code, offset)
        header += encode_string(name), entry
        contents.append(stored)
        offset += stored.nbytes + -stored.nbytes % int(alignment)
    length, entries = sum(map(len, header)), len(plain) + len(metadata)
    headers.check_written(length, values + entries * _VALUES_PER_ENTRY, length + offset)
    sink.observer.expect(sum(stored.nbytes for stored in contents))
    sink.write(b"".join(header))
    sink.pad_to(int(alignment))
    for stored in contents:
        sink.write_tensor(stored)
        sink.pad_to(int(alignment))
