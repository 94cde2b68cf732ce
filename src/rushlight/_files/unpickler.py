"""Runs a pickle's instructions, building plain data and leaving a placeholder for all else.

Python's own unpickler can be restricted to a list of names, but a pickle can still make it allocate
without bound, set attributes on what is listed, or overflow the C stack while hashing.
"""

from __future__ import annotations

import inspect
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Mapping
from typing import Any

from . import placeholder
from .budget import Budget
from .errors import FileError, PickleError, brief
from .instructions import Instructions
from .placeholder import NAMESPACES, Form, Placeholder, attributes_in, made_by

_LITERAL_NAMES = """
    INT BININT BININT1 BININT2 LONG LONG1 LONG4 FLOAT BINFLOAT UNICODE BINUNICODE BINUNICODE8
    SHORT_BINUNICODE BINBYTES SHORT_BINBYTES BINBYTES8 BYTEARRAY8
"""
_LITERALS = frozenset(_LITERAL_NAMES.split())
_PUTS = frozenset(["BINPUT", "LONG_BINPUT", "PUT", "MEMOIZE"])
_GETS = frozenset(["BINGET", "LONG_BINGET", "GET"])
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_EMPTY = {"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set}
_TUPLES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
DICTS = (dict, OrderedDict, Counter, defaultdict)
_DEEPEST = 10_000  # Outside a mark, the stack too grows only with nesting.
_CHECK_EVERY = 1 << 12
_OLDER_MODULES = {
    "__builtin__": "builtins",
    "copy_reg": "copyreg",
    "numpy.core.multiarray": "numpy._core.multiarray",
    "numpy.core.numeric": "numpy._core.numeric",
    "pathlib._local": "pathlib",
}
_OLDER_BUILTINS = {"long": "int", "unicode": "str", "xrange": "range"}


class Declined(Exception):
    """A constructor knows the name, but this object is not plain data. It gets a placeholder."""


def set_attributes(target: Any, state: Any) -> None:
    """Decline any attribute that would be more than data, by hiding a method or a protocol."""
    if (attributes := attributes_in(state)) is None:
        raise Declined
    for name in attributes:
        if type(name) is not str or name[:2] == "__" or callable(getattr(type(target), name, None)):
            raise Declined
    vars(target).update(attributes)


class Unpickler:
    """A constructor takes the unpickler and the pickle's arguments, and never sees a class.

    A finisher takes it and a placeholder that has just got its state, as NumPy's arrays do.
    """

    constructors: Mapping[str, Callable[..., Any] | None] = {}
    finishers: Mapping[str, Callable[..., Any]] = {}
    constants: Mapping[str, Any] = {}

    def __init__(self, encoding: str = "utf-8") -> None:
        self.encoding = encoding
        self.unbuilt: set[Placeholder] = set()  # The names that have, or are, placeholders.
        self._stack: list[Any] = []
        self._marked: list[list[Any]] = []
        self._successors: dict[int, tuple[Any, Any]] = {}  # For the memo, by what they replace.

    def persistent(self, identifier: Any) -> Any:
        raise PickleError("the pickle refers to a storage where there can be none")

    def load(self, instructions: Instructions) -> Any:
        self._stack, self._marked, self._successors = [], [], {}
        self.budget, successors = Budget(instructions), self._successors
        memo: dict[int, Any] = {}
        for count, (name, operand) in enumerate(instructions):
            if not count % _CHECK_EVERY and len(self._marked or self._stack) > _DEEPEST:
                raise PickleError(f"containers are nested deeper than {_DEEPEST:,}")
            if name in _LITERALS:
                self._stack.append(operand)
            elif name in _PUTS:
                memo[len(memo) if operand is None else operand] = self._top()
            elif name in _GETS:
                if operand not in memo:
                    raise PickleError("the pickle is damaged: it recalls what it never stored")
                found = memo[operand]
                self._stack.append(successors[id(found)][1] if id(found) in successors else found)
            elif name in _CONSTANTS:
                self._stack.append(_CONSTANTS[name])
            else:
                self._run(name, operand)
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

    def _run(self, name: str, operand: Any) -> None:
        match name:
            case "MARK":
                self._marked.append(self._stack)
                self._stack = []
            case "SETITEM" | "SETITEMS":
                items = self._take(2) if name == "SETITEM" else self._take_marked()
                self.set_items(self._top(), items)
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = self._take(1) if name == "APPEND" else self._take_marked()
                self.add_items(self._top(), items)
            case "NUMBERS":
                self._stack += operand
            case "POP" if self._stack:  # Only a cycle needs it, to drop an object made twice.
                self.budget.count_object()
                self._stack.pop()
            case "POP" | "POP_MARK":
                self._take_marked()
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _:
                made = self._make(name, operand)  # It may swap the stack.
                self._stack.append(made)

    def _make(self, name: str, operand: Any) -> Any:
        """Run an instruction that leaves one object on the stack."""
        if name == "BUILD":
            return self.build(*self._take(2))
        self.budget.count_object()
        match name:
            case "TUPLE":
                return tuple(self._take_marked())
            case _ if name in _TUPLES:
                return tuple(self._take(_TUPLES[name]))
            case _ if name in _EMPTY:
                return _EMPTY[name]()
            case "REDUCE":
                return self.call(*self._take(2))
            case "BINPERSID":
                return self.persistent(*self._take(1))
            case "NEWOBJ":
                return self.call(*self._take(2), form=Form.NEW)
            case "NEWOBJ_EX":
                maker, arguments, keywords = self._take(3)
                made = self._placeholder(maker, Form.NEW, arguments)
                self.set_items(made.keywords, self.pairs_in(keywords))
                return made
            case "GLOBAL":
                return self.find(*operand)
            case "STACK_GLOBAL":
                return self.find(*self._take(2))
            case "INST" | "OBJ":  # Python 2's older kind of class.
                taken = [self.find(*operand)] if operand else []
                maker, *arguments = taken + self._take_marked() or [None]
                return self._placeholder(maker, Form.CALL if arguments else Form.NEW, (*arguments,))
            case "STRING" | "BINSTRING" | "SHORT_BINSTRING":
                return self._old_string(operand.encode("latin-1"))
            case "LIST":
                return self._take_marked()
            case "DICT":
                entries: dict[Any, Any] = {}
                self.set_items(entries, self._take_marked())
                return entries
            case "FROZENSET":
                return frozenset(self.budget.keys(self._take_marked()))
            case "DUP":
                return self._top()
        raise PickleError(f"the pickle's instruction {name} is not supported")

    def _old_string(self, data: bytes) -> str | bytes:
        try:
            return data if self.encoding == "bytes" else data.decode(self.encoding)
        except UnicodeDecodeError:
            raise PickleError(
                f"a string from Python 2 is not {self.encoding}; try encoding='latin1'"
            ) from None

    def find(self, module: Any, name: Any) -> Any:
        """Return a constant, or else a placeholder. Even a name with a constructor gets one."""
        if type(module) is not str or type(name) is not str:
            raise PickleError("the pickle is damaged: a name is not a string")
        self.budget.spend(len(module) + len(name))
        home = _OLDER_MODULES.get(module, module)
        dotted = f"{home}.{_OLDER_BUILTINS.get(name, name) if home == 'builtins' else name}"
        if dotted in self.constants:
            return self.constants[dotted]
        found = placeholder.named(module, name, dotted)
        if dotted not in self.constructors:
            self.unbuilt.add(found)
        return found

    def pairs_in(self, pairs: Any) -> list[Any]:
        """Return keys and values in turn."""
        pairs = list(pairs.items()) if isinstance(pairs, dict) else pairs
        if not isinstance(pairs, list | tuple) or not all(
            isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs
        ):
            raise PickleError(f"the items cannot be {brief(pairs)}")
        self.budget.spend(len(pairs))
        return [each for pair in pairs for each in pair]

    def set_items(self, target: Any, items: list[Any]) -> None:
        target = target.entries if type(target) is Placeholder else target
        if type(target) not in DICTS or len(items) % 2:
            raise PickleError(f"the pickle is damaged: it sets items of {brief(target)}")
        self.budget.nest(target, values := items[1::2])
        for key, value in zip(self.budget.keys(items[::2], target), values, strict=True):
            target[key] = value

    def add_items(self, target: Any, items: list[Any]) -> None:
        target = target.members if type(target) is Placeholder else target
        if type(target) is set:
            target.update(self.budget.keys(items, target))
        elif type(target) in (list, deque):
            self.budget.nest(target, items)
            target.extend(items)
        else:
            raise PickleError(f"the pickle is damaged: it appends to {brief(target)}")

    def _placeholder(self, maker: Any, form: Form, arguments: Any) -> Placeholder:
        if type(maker) is not Placeholder or type(arguments) is not tuple:
            raise PickleError(f"the pickle calls {brief(maker)} with {brief(arguments)}")
        return made_by(maker, form, arguments)

    def call(self, maker: Any, arguments: Any, *, form: Form = Form.CALL) -> Any:
        is_name = type(maker) is Placeholder and maker._form is Form.NAME
        make = self.constructors.get(maker.class_name) if is_name else None
        self.budget.spend_on(arguments)
        if make is None or type(arguments) is not tuple:
            return self._placeholder(maker, form, arguments)
        try:
            return make(self, *arguments)
        except Declined:
            self.unbuilt.add(maker)
            return self._placeholder(maker, form, arguments)
        except FileError as error:
            raise PickleError(f"{maker.class_name}: {error}") from None
        except TypeError:
            try:
                inspect.signature(make).bind(self, *arguments)
            except TypeError:
                count = len(arguments)
                raise PickleError(f"{maker.class_name}: it got {count} arguments") from None
            raise

    def build(self, target: Any, state: Any) -> Any:
        self.budget.spend_on(state)
        kind = type(target)
        if kind in (OrderedDict, *NAMESPACES):
            try:
                set_attributes(target, state)
                return target
            except Declined:
                made = made_by(placeholder.named(kind.__module__, kind.__name__), Form.CALL, ())
                self.set_items(made, self.pairs_in(target if kind is OrderedDict else ()))
                made.state = state
        elif kind is Placeholder and target._form is not Form.NAME:
            target.state = state
            if (finish := self.finishers.get(target.class_name)) is None:
                return target
            try:
                made = finish(self, target)
            except Declined:
                self.unbuilt.add(target._maker)
                return target
        else:
            raise PickleError(f"the pickle is damaged: it sets the state of {brief(target)}")
        self._successors[id(target)] = target, made
        return made
