"""Finds where a zip archive ends, since another file may follow it and only its end lists it."""

from __future__ import annotations

import struct

from .source import Source

_MARK = b"PK\5\6"
_END = struct.Struct("<12xIIH")  # The directory's size and offset, and the comment's length.
_END_64 = struct.Struct("<4s36xQQ4s16x")  # The same in 64 bits, and the record that locates it.
_ENTRY = struct.Struct("<4s38xI")  # The offset of a member.
_IN_64_BITS = 0xFFFFFFFF
_LONGEST_END = _END.size + 0xFFFF


def _length_if_own(source: Source, at: int) -> int | None:
    """Return the archive's length, if this mark is not a later archive's or part of some data."""
    if source.size_up_to(at + _END.size) < at + _END.size:
        return None
    size, offset, comment = _END.unpack(source.read(at, _END.size, "the directory"))
    length: int = at + _END.size + comment
    start = at - size
    if at >= _END_64.size:
        wide = source.read(at - _END_64.size, _END_64.size, "the directory")
        mark, wide_size, wide_offset, locator = _END_64.unpack(wide)
        if (mark, locator) == (b"PK\6\6", b"PK\6\7"):
            start, offset = at - _END_64.size - wide_size, wide_offset
    if at == 0:  # It has no members.
        return length
    if not 0 <= start <= at - _ENTRY.size:
        return None
    mark, first = _ENTRY.unpack(source.read(start, _ENTRY.size, "the directory"))
    # Some writers count from the start of the archive, and some from the start of the file.
    return length if mark == b"PK\1\2" and first == min(offset - start, _IN_64_BITS) else None


def length_of(source: Source) -> int:
    """Return the length of the archive at the start, or of everything if it has no sound end."""
    if (size := source.known_size) is not None:
        start = max(size - _LONGEST_END, 0)
        found = source.read(start, size - start, "the directory").rfind(_MARK)
        if found >= 0 and (length := _length_if_own(source, start + found)):
            return source.size_up_to(length)
    start = 0
    while source.size_up_to(start + len(_MARK)) == start + len(_MARK):
        piece, found = source.read_on(start, len(_MARK), "the archive"), -1
        while (found := piece.find(_MARK, found + 1)) >= 0:
            if length := _length_if_own(source, start + found):
                return source.size_up_to(length)
        start += len(piece) - len(_MARK) + 1
    return source.size_up_to()
