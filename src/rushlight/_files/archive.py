"""Zip archives whose members are read where they lie, as `.npz` and PyTorch's files are."""

from __future__ import annotations

import contextlib
import itertools
import os
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO

from .._core.dtypes import Array, DType
from .._prims import Tensor
from . import archive_ends, buffers, filling
from .errors import FileError, brief, naming
from .sink import Sink
from .source import Source

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ALIGNMENT = 64
_PADDING_FIELD = struct.Struct("<2sH")
_MOST_DEFLATED = 1032  # No byte of a deflate stream stands for more bytes than this.
# Parsing costs far more than inflating, so what is not a tensor's data may not grow as much.
_FREE_INFLATED, _INFLATED_PER_BYTE = 2 << 20, 32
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


class _Window:
    """Shows `zipfile` the archive as a whole file."""

    def __init__(self, source: Source, size: int) -> None:
        self._source, self._size, self._position = source, size, 0

    def read(self, size: int = -1) -> bytes:
        start = min(self._position, self._size)
        self._position = self._size if size < 0 else min(start + size, self._size)
        return bytes(self._source.read(start, self._position - start, "the archive"))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("an offset points before the start of the file")
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True


class Archive:
    def __init__(self, source: Source) -> None:
        self.source, source.used = source, archive_ends.length_of(source)
        with _reporting_damage():
            self._zip = zipfile.ZipFile(_Window(source, source.used))
        self.comment = self._zip.comment
        self.members: dict[str, zipfile.ZipInfo] = {}
        for member in self._zip.infolist():
            if member.filename in self.members:
                raise FileError(f"the archive has two members named {brief(member.filename)}")
            if not member.filename.endswith("/"):
                self.members[member.filename] = member
        offsets = sorted(member.header_offset for member in self._zip.infolist())
        if offsets and offsets[0]:  # The directory is that of a later archive.
            raise FileError("the zip archive is truncated or damaged: its directory is missing")
        if len(set(offsets)) < len(offsets):
            raise FileError("the zip archive is damaged: its members overlap")
        self._stops = dict(itertools.pairwise([*offsets, source.used]))
        self._starts: dict[str, int] = {}

    def _start(self, name: str) -> int:
        """Return where a member's data is. One that is never used need not be readable."""
        if name not in self._starts:
            try:
                self._starts[name] = self._locate(self.members[name])
            except FileError as error:
                raise FileError(f"member {brief(name)}: {error}") from None
        return self._starts[name]

    def _locate(self, member: zipfile.ZipInfo) -> int:
        header = self.source.read(member.header_offset, _LOCAL_HEADER.size, "its header")
        signature, name_length, extra_length = _LOCAL_HEADER.unpack(header)
        start: int = member.header_offset + _LOCAL_HEADER.size + name_length + extra_length
        if signature != b"PK\3\4":
            raise FileError("its header is not where the archive's directory says")
        if start + member.compress_size > self._stops[member.header_offset]:
            raise FileError("it is truncated, or overlaps the one after it")
        is_stored = member.compress_type == zipfile.ZIP_STORED
        if member.flag_bits & 1 or not (is_stored or member.compress_type == zipfile.ZIP_DEFLATED):
            raise FileError("it is encrypted, or compressed by a method other than deflate")
        most = member.compress_size * (1 if is_stored else _MOST_DEFLATED)
        if member.file_size > most or (is_stored and member.file_size != most):
            raise FileError(
                f"it claims {member.file_size:,} bytes, but takes {member.compress_size:,}"
            )
        return start

    def _is_stored(self, name: str) -> bool:
        return self.members[name].compress_type == zipfile.ZIP_STORED

    def _check_size(self, name: str, needed: int) -> None:
        if needed > (size := self.members[name].file_size):
            raise FileError(
                f"member {brief(name)} should have {needed:,} bytes, but has only {size:,}"
            )

    def _check_sum(self, name: str, checksum: int) -> None:
        if self.members[name].CRC not in (checksum, 0):  # PyTorch can be told to write 0 instead.
            raise FileError(f"member {brief(name)}: it is damaged: its checksum does not match")

    def head(self, name: str, most: int) -> bytes | bytearray:
        """Return a member's first bytes, unchecked."""
        start, count = self._start(name), min(most, self.members[name].file_size)
        if self._is_stored(name):
            return self.source.read(start, count, name)
        with _reporting_damage(), self._zip.open(name) as member:
            return member.read(count)

    def read(self, name: str) -> bytes | bytearray:
        """Return all of a member that is not a tensor's data."""
        member = self.members[name]
        if member.file_size > (most := _FREE_INFLATED + _INFLATED_PER_BYTE * member.compress_size):
            raise FileError(
                f"member {brief(name)} inflates from {member.compress_size:,} bytes to "
                f"{member.file_size:,}, over the limit of {most:,}; store it uncompressed"
            )
        self._check_sum(name, zlib.crc32(data := self.head(name, member.file_size)))
        return data

    def read_ahead(self, parts: Iterable[tuple[str, int, int]]) -> None:
        """Prepare for calls of `elements`, given the name, the start and the bytes of each."""
        spans, total = [], 0
        for name, start, nbytes in parts:
            self._check_size(name, start + nbytes)
            place, total = self._start(name) + start, total + nbytes
            spans += [(place, nbytes)] if self._is_stored(name) else []
        if self.source.mapping is None:
            buffers.check_room(total)
        self.source.read_ahead(spans, is_summed=True)

    def elements(self, name: str, start: int, nbytes: int, dtype: DType, order: str) -> Tensor:
        """Do `Source.elements` within a member, and check all of that."""
        self._check_size(name, start + nbytes)
        source, first, size = self.source, self._start(name), self.members[name].file_size
        if not self._is_stored(name):
            return source.made(nbytes, lambda: self._inflate(name, start, nbytes), dtype, order)
        total = 0
        for at, stop in itertools.pairwise((0, start, start + nbytes, size)):
            if (checksum := source.checksum(first + at, stop - at) if at < stop else 0) is None:
                break
            total = filling.joined_sum(total, checksum, stop - at)
        else:
            self._check_sum(name, total)
        return source.elements(first + start, nbytes, dtype, order)

    def _inflate(self, name: str, start: int, nbytes: int) -> Array:
        buffers.check_room(nbytes)
        contents = buffers.new_buffer(nbytes)  # It takes memory only as far as there is data.
        with naming(f"member {brief(name)}"), _reporting_damage(), self._zip.open(name) as member:
            member.read(start)
            for at in range(0, nbytes, _PIECE):
                count = min(_PIECE, nbytes - at)
                if len(piece := member.read(count)) < count:
                    raise EOFError
                contents.data[at : at + count] = piece
            while member.read(_PIECE):  # The checksum is compared at the end.
                pass
        return contents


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
