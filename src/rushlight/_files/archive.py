"""Zip archives whose members are mapped where they lie, as `.npz` and PyTorch's files are."""

from __future__ import annotations

import contextlib
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

import numpy as np

from .._core.dtypes import Array, DType
from .._prims import Tensor
from .errors import FileError, brief, check_header_size, naming
from .sink import Sink
from .source import Source, make_native

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ALIGNMENT = 64
_PADDING_FIELD = struct.Struct("<2sH")
_MOST_DEFLATED = 1032  # No byte of a deflate stream stands for more bytes than this.
_PIECE = 1 << 20
_SMALLEST_ZIP64 = 1 << 30
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, OverflowError)


@contextlib.contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except (*_DAMAGE, NotImplementedError, ValueError) as error:
        cause = str(error) or "the data ends early"
        cause = "its directory is missing" if "not a zip file" in cause else cause[:200]
        raise FileError(f"the zip archive is truncated or damaged: {cause}") from None


class Archive:
    def __init__(self, source: Source) -> None:
        self.source = source
        with _reporting_damage():
            self._zip = zipfile.ZipFile(source.stream())
        self.comment = self._zip.comment
        self.members: dict[str, zipfile.ZipInfo] = {}
        self._starts: dict[str, int] = {}
        for member in self._zip.infolist():
            if member.filename in self.members:
                raise FileError(f"the archive has two members named {brief(member.filename)}")
            if not member.filename.endswith("/"):
                self.members[member.filename] = member
        position = 0
        for member in sorted(self.members.values(), key=lambda member: member.header_offset):
            with naming(f"member {brief(member.filename)}"):
                start = self._starts[member.filename] = self._locate(member)
                if member.header_offset < position:
                    raise FileError("it overlaps the one before it")
            position = start + member.compress_size

    def _locate(self, member: zipfile.ZipInfo) -> int:
        header = self.source.read(member.header_offset, _LOCAL_HEADER.size, "its header")
        signature, name_length, extra_length = _LOCAL_HEADER.unpack(header)
        start: int = member.header_offset + _LOCAL_HEADER.size + name_length + extra_length
        if signature != b"PK\3\4":
            raise FileError("its header is not where the archive's directory says")
        self.source.check_holds(start, member.compress_size, "its data")
        is_stored = member.compress_type == zipfile.ZIP_STORED
        if member.flag_bits & 1 or not (is_stored or member.compress_type == zipfile.ZIP_DEFLATED):
            raise FileError("it is encrypted, or compressed by a method other than deflate")
        most = member.compress_size * (1 if is_stored else _MOST_DEFLATED)
        if member.file_size > most or (is_stored and member.file_size != most):
            raise FileError(
                f"it claims {member.file_size:,} bytes, but takes {member.compress_size:,}"
            )
        # Checking a mapped file would read all of it. PyTorch can be told to write 0 instead.
        if is_stored and self.source.mapping is None and member.CRC:
            contents = self.source.memory[start : start + member.file_size]
            if zlib.crc32(contents.data) != member.CRC:
                raise FileError("it is damaged: its checksum does not match")
        return start

    def _is_stored(self, name: str) -> bool:
        return self.members[name].compress_type == zipfile.ZIP_STORED

    def head(self, name: str, most: int) -> bytes:
        """Return a member's first bytes."""
        count = min(most, self.members[name].file_size)
        if self._is_stored(name):
            return self.source.read(self._starts[name], count, name)
        with _reporting_damage(), self._zip.open(name) as member:
            return member.read(count)

    def read(self, name: str) -> bytes:
        """Return all of a member that is not a tensor's data."""
        if not self._is_stored(name):
            check_header_size(self.members[name].file_size, f"the compressed {brief(name)}")
        return self.head(name, self.members[name].file_size)

    def elements(self, name: str, start: int, nbytes: int, dtype: DType, order: str) -> Tensor:
        """Do `Source.elements` within a member."""
        if start + nbytes > (size := self.members[name].file_size):
            raise FileError(
                f"member {brief(name)} should have {start + nbytes:,} bytes, but has only {size:,}"
            )
        if self._is_stored(name):
            return self.source.elements(self._starts[name] + start, nbytes, dtype, order)
        flat = self.source.derived(
            nbytes, lambda: make_native(self._inflate(name, start, nbytes), dtype, order)
        )
        self.source.unchecked.append(flat)
        return flat

    def _inflate(self, name: str, start: int, nbytes: int) -> Array:
        contents = bytearray()  # It grows only as far as there really is data.
        with naming(f"member {brief(name)}"), _reporting_damage(), self._zip.open(name) as member:
            member.read(start)
            while len(contents) < nbytes:
                if not (piece := member.read(min(_PIECE, nbytes - len(contents)))):
                    raise EOFError
                contents += piece
        return np.frombuffer(contents, np.uint8)


class ArchiveWriter:
    """Stores members uncompressed and aligned, so that they can be mapped."""

    def __init__(self, sink: Sink, archive: zipfile.ZipFile) -> None:
        self._sink, self._zip = sink, archive

    def add(self, name: str, head: bytes, tensor: Tensor | None = None) -> None:
        """Write a member: some bytes, and then a tensor's."""
        with self._open(name, len(head) + (0 if tensor is None else tensor.nbytes)) as member:
            member.write(head)
            if tensor is not None:
                self._sink.write_tensor(tensor, member)

    def _open(self, name: str, nbytes: int) -> IO[bytes]:
        member, is_large = zipfile.ZipInfo(name), nbytes >= _SMALLEST_ZIP64
        member.CRC = 0
        start = self._sink.tell() + len(member.FileHeader(is_large)) + _PADDING_FIELD.size
        padding = -start % _ALIGNMENT
        member.extra = _PADDING_FIELD.pack(b"FB", padding) + bytes(padding)
        return self._zip.open(member, "w", force_zip64=is_large)


@contextlib.contextmanager
def writing(sink: Sink, comment: bytes = b"") -> Iterator[ArchiveWriter]:
    archive = zipfile.ZipFile(sink, "w")  # type: ignore[call-overload]
    archive.comment = comment
    try:
        yield ArchiveWriter(sink, archive)
    except BaseException:
        archive.fp = None  # Closing would add a directory, and half a file would look whole.
        raise
    archive.close()
