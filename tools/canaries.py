"""Things for a pickle to name, which do nothing but note that they were used, and a watch on them.

With its audit hook, the watch also sees an import, a process, a socket or a file being opened.
"""

from __future__ import annotations

import collections
import contextlib
import enum
import sys
import threading
from collections.abc import Iterator
from typing import Any

import rushlight

_PROTOCOLS = """
    __call__ __init__ __getattr__ __setattr__ __setstate__ __reduce_ex__ __hash__ __eq__ __lt__
    __bool__ __len__ __iter__ __contains__ __getitem__ __setitem__ __index__ __int__ __float__
    __add__ __radd__ __mul__ __or__ __ror__ __repr__ __str__ __format__ __fspath__ __copy__
    __deepcopy__ __torch_function__ add append clear extend items keys setdefault update
    add_module named_modules named_parameters _complete_hooks_
"""
# Looking at objects and frames, and taking memory.
_HARMLESS = ("builtins.id", "object.__getattr__", "sys._getframe", "mmap.__new__")
# These compile, cache and call kernels, and read how much memory is free.
_OWN = ("rushlight._backends.", "rushlight._devices.", "rushlight._core.resources")
_seen: list[str] = []
_watchers: set[int] = set()


class Tripped(BaseException):
    """It stops the act, and no handler of damage takes it for that."""


def _note(what: str) -> None:
    if threading.get_ident() in _watchers:
        _seen.append(what)
        raise Tripped(what)


def _tripwire(name: str) -> Any:
    return lambda *args, **kwargs: _note(name)


def function(*args: Any, **kwargs: Any) -> None:
    _note("function")


def __getattr__(name: str) -> Any:
    _note(f"the module's __getattr__, for {name}")
    raise AttributeError(name)


def _get_attribute(self: Any, name: str) -> Any:
    _note(f"__getattribute__, for {name}")
    return object.__getattribute__(self, name)


class _Wired(type):
    __call__, __setattr__ = _tripwire("metaclass.__call__"), _tripwire("metaclass.__setattr__")


def _wired(name: str, base: type, *, has_metaclass: bool = False) -> Any:
    members = {each: _tripwire(f"{name}.{each}") for each in _PROTOCOLS.split()}
    members |= {
        "__module__": __name__,
        "__getattribute__": _get_attribute,
        "__new__": _tripwire(f"{name}.__new__"),
        "maker": classmethod(_tripwire(f"{name}.maker")),
        "level": property(*[_tripwire(f"{name}.level")] * 2),
    }
    return (_Wired if has_metaclass else type)(name, (base,), members)


Plain = _wired("Plain", object, has_metaclass=True)
Dict = _wired("Dict", dict)
Ordered = _wired("Ordered", collections.OrderedDict)
List = _wired("List", list)
Set = _wired("Set", set)
Tuple = _wired("Tuple", tuple)
Text = _wired("Text", str)
Number = _wired("Number", int)
Layer = _wired("Layer", rushlight.nn.Module)
Guarded = _wired("Guarded", rushlight.Tensor)
Image = _wired("Image", rushlight.Tensor)
del Image.__getattribute__, Image.__setattr__  # With those, a tensor stays a placeholder.
instance = object.__new__(Plain)


class Finalized:
    def __del__(self) -> None:
        _seen.append("Finalized.__del__")


class Choice(enum.Enum):
    FIRST = 1
    _missing_ = classmethod(_tripwire("Choice._missing_"))


def named(name: str) -> bytes:
    return f"c{__name__}\n{name}\n".encode()


def _text(word: str) -> bytes:
    return f"V{word}\n".encode()


def _tensor_of(name: str) -> bytes:
    start = b"ctorch._tensor\n_rebuild_from_type_v2\n(ctorch._utils\n_rebuild_tensor\n"
    storage = b"(Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nK\x40tQ"
    return start + named(name) + b"(%bK\0))t}Vlevel\nK\1stR" % storage


_TABLES = b"".join(_text(name) + b"}" for name in ("_parameters", "_buffers", "_modules"))
# Instructions that leave an instance. `weights_only=False` rebuilds all but the last.
INSTANCES = {
    Plain: named("Plain") + b")\x81}" + _text("level") + b"K\1sb",
    Dict: named("Dict") + b")\x81K\1K\2s",
    Ordered: named("Ordered") + b")\x81K\1K\2s",
    List: named("List") + b")\x81(K\1K\2e",
    Set: named("Set") + b")\x81",
    Tuple: named("Tuple") + b"K\1K\2\x86\x85\x81",
    Text: named("Text") + _text("a") + b"\x85\x81",
    Number: named("Number") + b"K\1\x85\x81",
    Layer: named("Layer") + b")\x81}(" + _TABLES + b"ub",
    Image: _tensor_of("Image"),
    Guarded: _tensor_of("Guarded"),
}
NAMES = [kind.__name__ for kind in (*INSTANCES, Finalized, Choice)]
NAMES += ["function", "instance", "absent", "Plain.maker", "Plain.level", "instance.level"]
NAMES += ["instance.absent", "function.__call__", "Plain.__new__", "Choice.FIRST"]


def _is_the_loaders_own(event: str) -> bool:
    frame = sys._getframe(2)
    if event == "compile":  # An array's header is parsed as a literal.
        return frame.f_globals["__name__"] == "ast"
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith(_OWN):
            return True
        frame = frame.f_back  # type: ignore[assignment]
    return False


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if _watchers and event not in _HARMLESS and not _is_the_loaders_own(event):
        _note(f"the event {event} {[each for each in arguments if type(each) is str]}")


def add_audit_hook() -> None:
    """Have the watch fail on anything that Python audits, too. It slows the process for good."""
    sys.addaudithook(_audit)


@contextlib.contextmanager
def watching() -> Iterator[None]:
    """Fail if the block uses a canary."""
    _seen.clear()
    _watchers.add(threading.get_ident())
    try:
        yield
    finally:
        _watchers.clear()
        assert not _seen, f"the file caused {_seen}"
