"""Splits a pickle into its instructions, several times faster than `pickletools.genops`."""

from __future__ import annotations

import io
import pickle
import pickletools
import re
import struct
from collections.abc import Callable, Iterator
from typing import Any

from .errors import PickleError

_NUMBER_FORMATS = {"uint1": "B", "uint2": "<H", "int4": "<i", "uint4": "<I", "uint8": "<Q"}
_LENGTH_FORMATS = {
    pickletools.TAKEN_FROM_ARGUMENT1: "B",
    pickletools.TAKEN_FROM_ARGUMENT4: "<I",
    pickletools.TAKEN_FROM_ARGUMENT4U: "<I",
    pickletools.TAKEN_FROM_ARGUMENT8U: "<Q",
}
_DECODERS: dict[str, Callable[[Any], Any]] = {
    "unicodestring": lambda data: str(data, "utf-8", "surrogatepass"),
    "string": lambda data: str(data, "latin-1"),
    "long": lambda data: int.from_bytes(data, "little", signed=True),
    "bytes": bytes,
    "bytearray": bytearray,
}
# Numbers, None, True and False. Python's own unpickler can safely be given a run of those.
_NUMBERS = re.compile(rb"(?:K.|M..|J....|G.{8}|[N\x88\x89]){16,}+", re.DOTALL)


def _layout(opcode: pickletools.OpcodeInfo) -> tuple[str, struct.Struct | None, Any]:
    """Return a name, the number that follows, and a function of the bytes or lines after that."""
    if (operand := opcode.arg) is None or operand.n == pickletools.UP_TO_NEWLINE:
        return opcode.name, None, operand and operand.reader
    if operand.n > 0:
        return opcode.name, struct.Struct(_NUMBER_FORMATS.get(operand.name, ">d")), None
    return opcode.name, struct.Struct(_LENGTH_FORMATS[operand.n]), _DECODERS[operand.name[:-1]]


_LAYOUTS = {ord(opcode.code): _layout(opcode) for opcode in pickletools.opcodes}


class Instructions:
    """Yields names and operands. A run of numbers comes as one instruction, NUMBERS.

    If the pickle's length is unknown, `more(start, least)` gives at least so many further bytes.
    """

    def __init__(self, data: Any, more: Callable[[int, int], Any] | None = None) -> None:
        self._data, self._more = data, more
        self.position = 0

    def _reach(self, stop: int) -> int:
        if self._more is None:
            raise PickleError("the pickle is truncated")
        self._data += self._more(len(self._data), stop - len(self._data))
        return len(self._data)

    def _line_end(self, start: int) -> int:
        while (found := self._data.find(b"\n", start)) < 0:
            start = len(self._data)
            self._reach(start + 1)
        return int(found) + 1

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        data, at, size, name = self._data, 0, len(self._data), ""
        try:
            while name != "STOP":
                if at >= size:
                    size = self._reach(at + 1)
                name, number, decode = _LAYOUTS[data[at]]
                at, operand = at + 1, None
                if number is not None:
                    if at + number.size > size:
                        size = self._reach(at + number.size)
                    (operand,), at = number.unpack_from(data, at), at + number.size
                    if decode is not None:
                        start, at = at, at + operand
                        size = self._reach(at) if at > size else size
                        operand = decode(data[start:at])
                elif decode is not None:
                    start, at = at, self._line_end(at)
                    at = self._line_end(at) if name in ("GLOBAL", "INST") else at
                    operand, size = _from_lines(name, decode, data[start:at]), len(data)
                elif name == "MARK" and (run := _NUMBERS.match(data, at)):
                    yield name, None
                    name, operand, at = "NUMBERS", pickle.loads(b"(%bl." % run[0]), run.end()
                self.position = at
                yield name, operand
        except KeyError:
            raise PickleError(f"the pickle is damaged: byte {at:,} is no instruction") from None
        except (UnicodeDecodeError, OverflowError) as error:
            raise PickleError(f"the pickle is damaged: {str(error)[:200]}") from None


def _from_lines(name: str, read: Callable[[Any], Any], lines: Any) -> Any:
    if name in ("GLOBAL", "INST"):
        return lines.decode().split("\n")[:2]
    try:
        return read(io.BytesIO(lines))
    except (ValueError, Warning) as error:
        raise PickleError(f"the pickle is damaged: {str(error)[:200]}") from None
