"""NumPy's formats: one array in `.npy`, and a zip archive of those in `.npz`."""

from __future__ import annotations

import io
import math
import tokenize
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from .._core import dtypes, layout
from .._core.dtypes import DType
from .._prims import Tensor, view
from . import archive, named
from .errors import FileError, brief, naming
from .named_tensors import Metadata, NamedTensors
from .quantized import unreadable
from .shapes import checked_shape
from .sink import Sink
from .source import Source

_MOST_HEADER_BYTES = 10_000  # NumPy's own limit.
_LONGEST_START = _MOST_HEADER_BYTES + 12
_RECORD_START = b'{"rushlight":'
_LONGEST_COMMENT = 0xFFFF
# NumPy writes this for the bfloat16 of `ml_dtypes`, as it has no such type of its own.
_BFLOAT16 = np.dtype("V2")
_PARSING_ERRORS = (
    ArithmeticError,
    LookupError,
    MemoryError,
    RecursionError,
    SyntaxError,
    TypeError,
    ValueError,
    Warning,
    tokenize.TokenError,
)


class _Header(NamedTuple):
    length: int
    shape: layout.Shape
    is_fortran: bool
    stored: np.dtype[Any]

    @property
    def dtype(self) -> DType | None:
        if self.stored == _BFLOAT16:
            return dtypes.bfloat16
        return dtypes.BY_NAME.get(self.stored.name)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.stored.itemsize

    @property
    def order(self) -> str:
        return "big" if self.stored.str.startswith(">") else "little"

    def arrange(self, flat: Tensor) -> Tensor:
        strides = layout.contiguous_strides(self.shape[::-1])[::-1] if self.is_fortran else None
        return view(flat, self.shape, strides, 0, self.dtype)


def _stated_length(start: bytes | bytearray) -> tuple[int, int]:
    """Return the length that a header gives itself, and where the rest of it starts."""
    stop = 10 if start[6:8] == b"\1\0" else 12
    return int.from_bytes(start[8:stop], "little"), stop


def _parse_header(start: bytes | bytearray) -> _Header:
    stream = io.BytesIO(start)
    try:
        version = npy_format.read_magic(stream)
        if version not in ((1, 0), (2, 0), (3, 0)):
            raise ValueError(f"version {version} is unknown")
        if (length := _stated_length(start)[0]) > _MOST_HEADER_BYTES:
            raise ValueError(f"it claims {length:,} bytes; the limit is {_MOST_HEADER_BYTES:,}")
        is_first = version == (1, 0)
        parse = npy_format.read_array_header_1_0 if is_first else npy_format.read_array_header_2_0
        shape, is_fortran, stored = parse(stream)
    except _PARSING_ERRORS as error:
        raise FileError(f"the header is truncated or damaged: {str(error)[:200]}") from None
    return _Header(stream.tell(), checked_shape(shape), is_fortran, stored)


def read_array(source: Source) -> Tensor:
    length = sum(_stated_length(source.read(0, source.size_up_to(12), "the header")))
    length = source.size_up_to(min(length, _LONGEST_START))
    header = _parse_header(source.read(0, length, "the header"))
    if header.stored.hasobject:
        raise FileError("the array holds pickled Python objects, which a tensor cannot")
    if (dtype := header.dtype) is None:
        raise FileError(f"the array is of type {header.stored.str}, which a tensor cannot hold")
    source.check_holds(header.length, header.nbytes, f"an array of shape {list(header.shape)}")
    source.used = header.length + header.nbytes
    return header.arrange(source.elements(header.length, header.nbytes, dtype, header.order))


def read_arrays(contents: archive.Archive) -> NamedTensors:
    """Members that are not arrays, such as notes and the attributes that macOS adds, are left."""
    record: Any = contents.comment if contents.comment.startswith(_RECORD_START) else None
    if named.RECORD_KEY in contents.members:
        record = contents.read(named.RECORD_KEY)
    headers = {}
    for name in contents.members:
        if name.endswith(".npy") and not name.startswith("__MACOSX/"):
            with naming(f"array {brief(name)}"):
                headers[name] = _parse_header(contents.head(name, _LONGEST_START))
    if contents.members and not headers and record is None:
        raise FileError(
            "the zip archive is neither PyTorch's nor NumPy's: it has no data.pkl, and no arrays"
        )
    contents.read_ahead((name, h.length, h.nbytes) for name, h in headers.items() if h.dtype)
    tensors = {name[: -len(".npy")]: _member(contents, name, h) for name, h in headers.items()}
    return named.restore(contents.source, tensors, {}, record)


def _member(contents: archive.Archive, name: str, header: _Header) -> Tensor:
    if (dtype := header.dtype) is None:
        kind = "object" if header.stored.hasobject else header.stored.str
        return unreadable(header.shape, kind, f"{contents.source.name}: array {brief(name)}")
    flat = contents.elements(name, header.length, header.nbytes, dtype, header.order)
    return header.arrange(flat)


def _header_for(tensor: Tensor) -> bytes:
    if tensor.dtype in dtypes.FLOAT8:
        raise TypeError(
            f"save: NumPy's formats cannot hold {tensor.dtype}; .pt and .safetensors can"
        )
    stored = "<V2" if tensor.dtype is dtypes.bfloat16 else tensor.dtype._numpy.str
    stream = io.BytesIO()
    fields = {"descr": stored, "fortran_order": False, "shape": tuple(tensor.shape)}
    npy_format.write_array_header_1_0(stream, fields)
    return stream.getvalue()


def write_array(sink: Sink, tensor: Tensor) -> None:
    if tensor.is_quantized:
        raise TypeError(
            "save: .npy cannot hold a quantized tensor; dequantize() it, or use another format"
        )
    sink.observer.expect(tensor.nbytes)
    sink.write(_header_for(tensor))
    sink.write_tensor(tensor)


def write_arrays(sink: Sink, tensors: Mapping[str, Tensor], metadata: Metadata) -> None:
    plain, record = named.flatten(tensors, metadata)
    for name in plain:
        if "\0" in name or len(name.encode()) > 0xFFFF - len(".npy"):
            raise ValueError(f"save: .npz cannot hold the name {brief(name)}")
        if f"{name}.npy" in plain:
            raise ValueError(f"save: NumPy would take the name {name + '.npy'!r} for {name!r}")
    headers = {name: _header_for(tensor) for name, tensor in plain.items()}
    sink.observer.expect(sum(tensor.nbytes for tensor in plain.values()))
    # NumPy lists every member as an array, but does not look at the comment.
    is_short = len(record) <= _LONGEST_COMMENT
    with archive.writing(sink, record.encode() if is_short else b"") as writer:
        for name, tensor in plain.items():
            writer.add(f"{name}.npy", headers[name], tensor)
        if not is_short:
            writer.add(named.RECORD_KEY, record.encode())
