"""The plain data that a pickle may build: Python's containers and NumPy's arrays.

Each name stands for a function of ours that checks its arguments, never for the thing named.
"""

from __future__ import annotations

import argparse
import math
import re
import sys
import types
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from pathlib import PosixPath, PurePosixPath, PureWindowsPath
from typing import Any, TypeVar

import numpy as np

from .._core.dtypes import Array
from .errors import PickleError, brief
from .shapes import checked_count, checked_shape
from .unpickler import Constructor, Unfinished, Unpickler

Function = TypeVar("Function", bound=Callable[..., Any])

ALLOWED: dict[str, Constructor] = {}
NAMESPACES = (argparse.Namespace, types.SimpleNamespace)
FACTORIES = {f"builtins.{kind.__name__}": kind for kind in (list, dict, set, int, float, str)}
PATHS = {"PosixPath": PosixPath, "PurePosixPath": PurePosixPath, "PureWindowsPath": PureWindowsPath}
# Numbers and strings. Objects would be pointers, and records may hold objects.
_NUMPY_CODE = re.compile(r"[biufc]\d{1,2}|[SU]\d{1,8}")
_SWAPPED = ">" if sys.byteorder == "little" else "<"
_OLDER_NAMES = {"__builtin__": "builtins", "numpy.core": "numpy._core", "pathlib._local": "pathlib"}


def current_name(name: str) -> str:
    """Spell a name from Python 2 or NumPy 1 as it is spelled now."""
    for old, new in _OLDER_NAMES.items():
        if name.startswith(f"{old}."):
            name = new + name.removeprefix(old)
    renamed = {"long": "int", "unicode": "str", "xrange": "range"}
    return next((f"builtins.{b}" for a, b in renamed.items() if name == f"builtins.{a}"), name)


def allow(*names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        ALLOWED.update({name: Constructor(name, function) for name in names})
        return function

    return register


def expect(thing: Any, kind: Any, what: str) -> Any:
    if not isinstance(thing, kind):
        raise PickleError(f"{what} cannot be {brief(thing)}")
    return thing


def is_reserved(target: Any, name: str) -> bool:
    """Say whether an attribute would be more than data, by hiding a method or a property."""
    return name.startswith("__") or hasattr(type(target), name)


def set_attributes(target: Any, state: Any) -> None:
    for attributes in state if type(state) is tuple and len(state) == 2 else (state,):
        for name, value in (expect(attributes, dict | None, "a state") or {}).items():
            if is_reserved(target, expect(name, str, "an attribute's name")):
                raise PickleError(f"the pickle sets the reserved attribute {brief(name)}")
            vars(target)[name] = value


def pairs_in(pairs: Any) -> list[Any]:
    """Return keys and values in turn."""
    if isinstance(pairs, dict):
        pairs = list(pairs.items())
    for pair in expect(pairs, list | tuple, "the items"):
        if len(expect(pair, list | tuple, "an item")) != 2:
            raise PickleError("an item is not a pair")
    return [each for pair in pairs for each in pair]


def filled(unpickler: Unpickler, made: dict[Any, Any], pairs: Any) -> Any:
    unpickler.set_items(made, pairs_in(pairs))
    return made


@allow("collections.Counter")
def _counter(unpickler: Unpickler, counts: Any = ()) -> Any:
    return filled(unpickler, Counter(), counts)


@allow("collections.defaultdict")
def _default_dict(unpickler: Unpickler, factory: Any = None) -> Any:
    if factory is None:
        return defaultdict()
    if expect(factory, Constructor, "the factory").name not in FACTORIES:
        raise PickleError(f"the factory cannot be {factory.name}")
    return defaultdict(FACTORIES[factory.name])


@allow("collections.deque")
def _deque(unpickler: Unpickler, items: Any = (), most: Any = None) -> Any:
    length = None if most is None else checked_count(most, "the length")
    return deque(expect(items, list | tuple, "the items"), length)


@allow("builtins.set")
def _set(unpickler: Unpickler, items: Any = ()) -> Any:
    return set(unpickler.keys(expect(items, list | tuple, "the items")))


@allow("builtins.frozenset")
def _frozen_set(unpickler: Unpickler, items: Any = ()) -> Any:
    return frozenset(_set(unpickler, items))


@allow("builtins.complex")
def _complex(unpickler: Unpickler, real: Any, imaginary: Any) -> complex:
    return complex(expect(real, float, "a part"), expect(imaginary, float, "a part"))


@allow("builtins.range")
def _range(unpickler: Unpickler, start: Any, stop: Any, step: Any) -> range:
    bounds = [expect(bound, int, "a bound") for bound in (start, stop, step)]
    if not step or max(bound.bit_length() for bound in bounds) > 64:
        raise PickleError("the step is 0, or a bound has over 64 bits")
    return range(*bounds)


@allow("builtins.slice")
def _slice(unpickler: Unpickler, start: Any, stop: Any, step: Any) -> slice:
    return slice(*[expect(bound, int | None, "a bound") for bound in (start, stop, step)])


@allow("_codecs.encode", "builtins.bytes")
def _bytes(unpickler: Unpickler, data: Any = b"", encoding: Any = "latin1") -> bytes:
    if expect(encoding, str, "the encoding") not in ("latin1", "latin-1"):
        raise PickleError(f"the encoding cannot be {brief(encoding)}")
    try:
        if isinstance(data, str):
            return data.encode("latin-1")
    except UnicodeEncodeError:
        raise PickleError("the text is not Latin-1") from None
    return bytes(expect(data, bytes | bytearray, "the data"))


@allow("builtins.bytearray")
def _byte_array(unpickler: Unpickler, data: Any = b"", encoding: Any = "latin1") -> bytearray:
    return bytearray(_bytes(unpickler, data, encoding))


def _path_maker(kind: Any) -> Callable[..., Any]:
    def make(unpickler: Unpickler, *parts: Any) -> Any:
        return kind(*[expect(part, str, "a part of a path") for part in parts])

    return make


allow("argparse.Namespace")(lambda unpickler: argparse.Namespace())
allow("types.SimpleNamespace")(lambda unpickler: types.SimpleNamespace())
for _name, _kind in (PATHS | {"WindowsPath": PureWindowsPath}).items():
    allow(f"pathlib.{_name}")(_path_maker(_kind))
for _name in (*FACTORIES, "numpy.ndarray"):
    ALLOWED.setdefault(_name, Constructor(_name))


def is_plain_numpy(dtype: np.dtype[Any]) -> bool:
    return _NUMPY_CODE.fullmatch(dtype.str[1:]) is not None and dtype.isbuiltin != 2


@allow("numpy.dtype")
def _numpy_type(unpickler: Unpickler, code: Any, align: Any = False, copy: Any = True) -> Any:
    try:
        if not _NUMPY_CODE.fullmatch(expect(code, str, "the code")):
            raise TypeError
        dtype: np.dtype[Any] = np.dtype(code)
    except TypeError:
        raise PickleError(f"only numbers and strings are allowed, not {brief(code)}") from None

    def finish(state: Any) -> np.dtype[Any]:
        order = state[1] if type(state) is tuple and len(state) > 1 else None
        if expect(order, str, "a byte order") not in ("<", ">", "|", "="):
            raise PickleError(f"{brief(order)} is not a byte order")
        return dtype.newbyteorder("S") if order == _SWAPPED else dtype

    return Unfinished("numpy.dtype", finish)


@allow("numpy._core.numeric._frombuffer")
def _array(unpickler: Unpickler, data: Any, dtype: Any, sizes: Any, order: Any = "C") -> Array:
    shape, contents = checked_shape(sizes), _bytes(unpickler, data)
    needed = math.prod(shape) * expect(dtype, np.dtype, "an array's type").itemsize
    if expect(order, str, "the order") not in ("C", "F") or needed != len(contents):
        raise PickleError(f"{len(contents):,} bytes are not a {dtype} array of shape {list(shape)}")
    if dtype.kind == "U" and np.frombuffer(contents, f"{dtype.str[0]}u4").max(initial=0) > 0x10FFFF:
        raise PickleError("an array's text is not Unicode")
    try:
        return np.ndarray(shape, dtype, bytearray(contents), order=order)
    except ValueError as error:
        raise PickleError(str(error)) from None


@allow("numpy._core.multiarray._reconstruct")
def _empty_array(unpickler: Unpickler, kind: Any, shape: Any, code: Any) -> Unfinished:
    def finish(state: Any) -> Array:
        if len(expect(state, tuple, "an array's state")) != 5:
            raise PickleError("an array's state does not have five parts")
        _, sizes, dtype, is_fortran, data = state
        order = "F" if expect(is_fortran, int, "an array's order") else "C"
        return _array(unpickler, data, dtype, sizes, order)

    return Unfinished("numpy.ndarray", finish)


@allow("numpy._core.multiarray.scalar")
def _numpy_scalar(unpickler: Unpickler, dtype: Any, data: Any) -> Any:
    return _array(unpickler, data, dtype, ())[()]
