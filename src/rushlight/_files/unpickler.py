"""Runs a pickle's instructions, calling nothing but the constructors that it is given.

Python's own unpickler can be restricted to such a list, but a pickle can still make it allocate
without bound, set attributes on what is listed, or overflow the C stack while hashing.
"""

from __future__ import annotations

import inspect
import pickletools
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from .errors import LONGEST_COUNTED, FileError, PickleError, brief, check_header_size, check_nesting

_LITERAL_NAMES = """
    INT BININT BININT1 BININT2 LONG LONG1 LONG4 FLOAT BINFLOAT UNICODE BINUNICODE BINUNICODE8
    SHORT_BINUNICODE BINBYTES SHORT_BINBYTES BINBYTES8 BYTEARRAY8
"""
_LITERALS = frozenset(_LITERAL_NAMES.split())
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_EMPTY = {"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set}
_TUPLES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_SIZED = (str, bytes, bytearray, tuple, list, dict, set, frozenset)
_DICTS = (dict, OrderedDict, Counter, defaultdict)
# Reusing one large object for many small instructions must not multiply the work.
_FREE_WORK, _WORK_PER_BYTE = 1 << 20, 16


@dataclass(frozen=True, eq=False)
class Constructor:
    """What an allowed name stands for. `make` takes the unpickler, then the pickle's arguments."""

    name: str
    make: Callable[..., Any] | None = None


class Unfinished:
    """An object that `finish` makes once the pickle gives its state."""

    def __init__(self, name: str, finish: Callable[[Any], Any]) -> None:
        self.name, self.finish, self.finished = name, finish, self


def _instructions(stream: IO[bytes]) -> Iterator[tuple[Any, Any, Any]]:
    try:
        yield from pickletools.genops(stream)
    except (ValueError, OverflowError, Warning) as error:
        raise PickleError(f"the pickle is truncated or damaged: {str(error)[:200]}") from None


class Unpickler:
    """Subclasses say what names and persistent ids stand for."""

    def __init__(self, encoding: str = "utf-8") -> None:
        self._encoding = encoding
        self._stack: list[Any] = []
        self._marked: list[list[Any]] = []
        self._memo: dict[int, Any] = {}
        self._work = self._length = 0

    def find(self, name: str) -> Any:
        raise PickleError(
            f"the pickle asks for {brief(name)}, which is not on the allow-list; Rushlight never "
            "runs a file's code, whatever weights_only says (of a model, save the state_dict())"
        )

    def persistent(self, identifier: Any) -> Any:
        raise PickleError("the pickle refers to a storage where there can be none")

    def set_state(self, target: Any, state: Any) -> None:
        raise PickleError(f"the pickle sets the state of {brief(target)}")

    def load(self, stream: IO[bytes]) -> Any:
        """Read one pickle, and leave the stream after it."""
        self._stack, self._marked, self._memo = [], [], {}
        start, counted, self._length = stream.tell(), 0, 0
        for opcode, argument, position in _instructions(stream):
            counted += min(position - start - self._length, LONGEST_COUNTED)
            self._length = position - start
            check_header_size(counted, "the pickle, without its long strings,")
            if opcode.name in _LITERALS:
                self._stack.append(argument)
            else:
                self._run(opcode.name, argument)
        return self._take(1)[0]

    def _take(self, count: int) -> list[Any]:
        if len(self._stack) < count:
            raise PickleError("the pickle is damaged: an instruction lacks its operands")
        taken = self._stack[-count:]
        del self._stack[-count:]
        return taken

    def _top(self) -> Any:
        if not self._stack:
            self._take(1)
        return self._stack[-1]

    def _take_marked(self) -> list[Any]:
        if not self._marked:
            raise PickleError("the pickle is damaged: an instruction lacks its mark")
        taken, self._stack = self._stack, self._marked.pop()
        return taken

    def _run(self, name: str, argument: Any) -> None:
        match name:
            case "BINPUT" | "LONG_BINPUT" | "PUT" | "MEMOIZE":
                self._memo[len(self._memo) if argument is None else argument] = self._top()
            case "MARK":
                self._marked.append(self._stack)
                self._stack = []
            case "SETITEM" | "SETITEMS":
                items = self._take(2) if name == "SETITEM" else self._take_marked()
                self.set_items(self._top(), items)
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = self._take(1) if name == "APPEND" else self._take_marked()
                self.add_items(self._top(), items)
            case "POP" if self._stack:
                self._stack.pop()
            case "POP" | "POP_MARK":
                self._take_marked()
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _:
                made = self._make(name, argument)  # It may swap the stack.
                self._stack.append(made)

    def _make(self, name: str, argument: Any) -> Any:
        """Run an instruction that leaves one object on the stack."""
        match name:
            case "BINGET" | "LONG_BINGET" | "GET":
                if argument not in self._memo:
                    raise PickleError("the pickle is damaged: it recalls what it never stored")
                found = self._memo[argument]
                return found.finished if isinstance(found, Unfinished) else found
            case "TUPLE":
                return tuple(self._take_marked())
            case "REDUCE" | "NEWOBJ":
                return self.call(*self._take(2))
            case "BUILD":
                return self.build(*self._take(2))
            case "BINPERSID":
                return self.persistent(*self._take(1))
            case "GLOBAL":
                return self.find(argument.replace(" ", "."))
            case "STACK_GLOBAL":
                words = self._take(2)
                if not all(type(word) is str for word in words):
                    raise PickleError("the pickle is damaged: a name is not a string")
                return self.find(".".join([word[:200] for word in words]))
            case "STRING" | "BINSTRING" | "SHORT_BINSTRING":
                return self._old_string(argument.encode("latin-1"))
            case "LIST":
                return self._take_marked()
            case "DICT":
                made: dict[Any, Any] = {}
                self.set_items(made, self._take_marked())
                return made
            case "FROZENSET":
                return frozenset(self.keys(self._take_marked()))
            case "DUP":
                return self._top()
            case _ if name in _TUPLES:
                return tuple(self._take(_TUPLES[name]))
            case _ if name in _CONSTANTS:
                return _CONSTANTS[name]
            case _ if name in _EMPTY:
                return _EMPTY[name]()
        asked = f" for {brief(argument)}" if name == "INST" else ""
        raise PickleError(f"the pickle's instruction {name}{asked} is not on the allow-list")

    def _old_string(self, data: bytes) -> str | bytes:
        try:
            return data if self._encoding == "bytes" else data.decode(self._encoding)
        except UnicodeDecodeError:
            raise PickleError(
                f"a string from Python 2 is not {self._encoding}; try encoding='latin1'"
            ) from None

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > _FREE_WORK + _WORK_PER_BYTE * self._length:
            raise PickleError("the pickle builds far more than its size can account for")

    def _spend_on(self, arguments: Any) -> None:
        parts = (arguments, *arguments) if isinstance(arguments, tuple) else (arguments,)
        self.spend(sum([len(each) for each in parts if isinstance(each, _SIZED)]))

    def keys(self, keys: Iterable[Any]) -> list[Any]:
        """Return things that are safe to hash."""
        level = checked = list(keys)
        depth = 0
        while level:
            check_nesting(depth)
            for key in level:
                if type(key).__hash__ is None:
                    raise PickleError(f"the pickle uses {brief(key)} as a key")
                if isinstance(key, tuple | frozenset):
                    self.spend(len(key))
                elif isinstance(key, int):
                    self.spend(key.bit_length() >> 8)
            level = [each for key in level if isinstance(key, tuple | frozenset) for each in key]
            depth += 1
        return checked

    def set_items(self, target: Any, items: list[Any]) -> None:
        if type(target) not in _DICTS or len(items) % 2:
            raise PickleError(f"the pickle is damaged: it sets items of {brief(target)}")
        for key, value in zip(self.keys(items[::2]), items[1::2], strict=True):
            target[key] = value

    def add_items(self, target: Any, items: list[Any]) -> None:
        if type(target) is set:
            target.update(self.keys(items))
        elif type(target) in (list, deque):
            target.extend(items)
        else:
            raise PickleError(f"the pickle is damaged: it appends to {brief(target)}")

    def call(self, function: Any, arguments: Any) -> Any:
        if not isinstance(function, Constructor) or function.make is None:
            name = function.name if isinstance(function, Constructor) else brief(function)
            raise PickleError(f"the pickle calls {name}, which is not allowed")
        self._spend_on(arguments)
        try:
            if type(arguments) is not tuple:
                raise FileError(f"its arguments are {brief(arguments)}")
            return function.make(self, *arguments)
        except FileError as error:
            raise PickleError(f"{function.name}: {error}") from None
        except TypeError:
            try:
                inspect.signature(function.make).bind(self, *arguments)
            except TypeError:
                raise PickleError(f"{function.name}: it got {len(arguments)} arguments") from None
            raise

    def build(self, target: Any, state: Any) -> Any:
        self._spend_on(state)
        if isinstance(target, Unfinished):
            target.finished = target.finish(state)
            return target.finished
        self.set_state(target, state)
        return target
