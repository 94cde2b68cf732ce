"""The plain data that a pickle may build: Python's containers and NumPy's arrays.

Each name stands for a function of ours that checks its arguments, never for the thing named.
"""

from __future__ import annotations

import argparse
import math
import re
import sys
import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, TypeVar

import numpy as np

from .._core.dtypes import Array
from .errors import PickleError, brief
from .placeholder import Form, Placeholder, made_by
from .shapes import checked_count, checked_shape
from .unpickler import Declined, Unpickler

Function = TypeVar("Function", bound=Callable[..., Any])

ALLOWED: dict[str, Callable[..., Any] | None] = {}  # With None, the name is only an argument.
_FACTORIES = {
    f"{kind.__module__}.{kind.__name__}": kind
    for kind in (list, dict, set, tuple, bool, int, float, str, Counter, OrderedDict)
}
# The path of another kind of system cannot be opened here.
_PATHS: dict[str, type] = {kind.__name__: kind for kind in (PurePosixPath, PureWindowsPath)}
_PATHS |= {name.removeprefix("Pure"): kind for name, kind in _PATHS.items()}
_PATHS[type(Path()).__name__] = type(Path())
# Numbers and strings. Objects would be pointers, and records may hold objects.
_NUMPY_CODE = re.compile(r"[biufc]\d{1,2}|[SU]\d{1,8}")
_SWAPPED = ">" if sys.byteorder == "little" else "<"


def allow(*names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        ALLOWED.update(dict.fromkeys(names, function))
        return function

    return register


def expect(thing: Any, kind: Any, what: str) -> Any:
    """What is made from a placeholder is a placeholder too. Anything else amiss is damage."""
    if not isinstance(thing, kind):
        raise (
            Declined
            if type(thing) is Placeholder
            else PickleError(f"{what} cannot be {brief(thing)}")
        )
    return thing


def is_name(thing: Any, *names: str) -> bool:
    return type(thing) is Placeholder and thing._form is Form.NAME and thing.class_name in names


def filled(unpickler: Unpickler, made: dict[Any, Any], pairs: Any) -> Any:
    unpickler.set_items(made, unpickler.pairs_in(pairs))
    return made


@allow("collections.Counter")
def _counter(unpickler: Unpickler, counts: Any = ()) -> Any:
    return filled(unpickler, Counter(), counts)


@allow("collections.defaultdict")
def _default_dict(unpickler: Unpickler, factory: Any = None) -> Any:
    if factory is None:
        return defaultdict()
    if not is_name(factory, *_FACTORIES):
        raise Declined
    return defaultdict(_FACTORIES[factory.class_name])


@allow("collections.deque")
def _deque(unpickler: Unpickler, items: Any = (), most: Any = None) -> Any:
    length = None if most is None else checked_count(most, "the length")
    unpickler.add_items(made := deque[Any]((), length), [*expect(items, list | tuple, "the items")])
    return made


@allow("builtins.set")
def _set(unpickler: Unpickler, items: Any = ()) -> Any:
    return set(unpickler.budget.keys(expect(items, list | tuple, "the items")))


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
        raise Declined
    return range(*bounds)


@allow("builtins.slice")
def _slice(unpickler: Unpickler, start: Any, stop: Any, step: Any) -> slice:
    if not all(isinstance(bound, int | float | str | None) for bound in (start, stop, step)):
        raise Declined
    return slice(start, stop, step)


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
for _name, _kind in _PATHS.items():
    allow(f"pathlib.{_name}")(_path_maker(_kind))
for _name in (*_FACTORIES, "builtins.object", "numpy.ndarray"):
    ALLOWED.setdefault(_name, None)


@allow("builtins.getattr")
def _attribute(unpickler: Unpickler, holder: Any, name: Any) -> Placeholder:
    """Older protocols name a nested class this way. It stays a name, and nothing is looked up."""
    if type(holder) is not Placeholder or holder._path is None or type(name) is not str:
        raise Declined
    unpickler.unbuilt.discard(holder)
    return unpickler.find(holder._path[0], f"{holder._path[1]}.{name}")  # type: ignore[no-any-return]


@allow("copyreg._reconstructor")
def _instance(unpickler: Unpickler, kind: Any, base: Any, value: Any) -> Any:
    """Say what protocols 0 and 1 say in the way of the later ones."""
    if is_name(base, "builtins.object"):
        return unpickler.call(kind, (), form=Form.NEW)
    if type(kind) is not Placeholder:
        raise Declined
    made = made_by(kind, Form.NEW, ())
    if type(value) is dict:
        filled(unpickler, made.entries, value)
    elif type(value) is list:
        made.members += value
    else:
        made.arguments = value if type(value) is tuple else (value,)
    return made


def _numpy_type(unpickler: Unpickler, made: Placeholder) -> np.dtype[Any]:
    code, state = (*made.arguments, None)[0], made.state
    try:
        if not (type(code) is str and _NUMPY_CODE.fullmatch(code)):
            raise Declined
        dtype: np.dtype[Any] = np.dtype(code)
    except TypeError:
        raise Declined from None
    order = state[1] if type(state) is tuple and len(state) > 1 else None
    if expect(order, str, "a byte order") not in ("<", ">", "|", "="):
        raise PickleError(f"{brief(order)} is not a byte order")
    return dtype.newbyteorder("S") if order == _SWAPPED else dtype


@allow("numpy._core.numeric._frombuffer")
def _array(unpickler: Unpickler, data: Any, dtype: Any, sizes: Any, order: Any = "C") -> Array:
    itemsize = expect(dtype, np.dtype, "an array's type").itemsize
    shape, contents = checked_shape(sizes), _bytes(unpickler, data)
    needed = math.prod(shape) * itemsize
    if expect(order, str, "the order") not in ("C", "F") or needed != len(contents):
        raise PickleError(f"{len(contents):,} bytes are not a {dtype} array of shape {list(shape)}")
    if dtype.kind == "U" and np.frombuffer(contents, f"{dtype.str[0]}u4").max(initial=0) > 0x10FFFF:
        raise PickleError("an array's text is not Unicode")
    try:
        return np.ndarray(shape, dtype, bytearray(contents), order=order)
    except ValueError as error:
        raise PickleError(str(error)) from None


def _filled_array(unpickler: Unpickler, made: Placeholder) -> Array:
    if not (made.arguments and is_name(made.arguments[0], "numpy.ndarray")):
        raise Declined
    if len(expect(made.state, tuple, "an array's state")) != 5:
        raise PickleError("an array's state does not have five parts")
    _, sizes, dtype, is_fortran, data = made.state
    order = "F" if expect(is_fortran, int, "an array's order") else "C"
    return _array(unpickler, data, dtype, sizes, order)


FINISHERS = {"numpy.dtype": _numpy_type, "numpy._core.multiarray._reconstruct": _filled_array}
ALLOWED.update(dict.fromkeys(FINISHERS))


@allow("numpy._core.multiarray.scalar")
def _numpy_scalar(unpickler: Unpickler, dtype: Any, data: Any) -> Any:
    return _array(unpickler, data, dtype, ())[()]
