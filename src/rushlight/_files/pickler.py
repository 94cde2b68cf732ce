"""Writes the pickle in a PyTorch file: protocol 2, and only what `load` may build.

Python's pickler would import PyTorch to check each of its names.
"""

from __future__ import annotations

import pickle
import struct
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._core.device import Device
from .._core.layout import Size
from .._ops.creation.options import strided
from .._ops.storage.storages import is_storage
from .._prims import Tensor
from .._stand_in.version import Version
from . import allow_list, named_tuples
from .errors import FOREIGN_ADVICE, LONGEST_COUNTED, MOST_NESTING, check_written_size
from .named import NamedTensors
from .torch_names import CONSTANTS

_SINGLETONS = {None: pickle.NONE, True: pickle.NEWTRUE, False: pickle.NEWFALSE}
_CONSTANT_TYPES = {type(constant) for constant in CONSTANTS.values()}
_FACTORY_NAMES = {kind: name for name, kind in allow_list.FACTORIES.items()}
_ALLOWED = "tensors, NumPy's arrays, numbers, strings, and Python's own containers"


class Name(NamedTuple):
    """A class or a function, by its module and its name."""

    dotted: str


class Call(NamedTuple):
    function: str
    arguments: tuple[Any, ...]
    state: Any = None


class Persistent(NamedTuple):
    identifier: tuple[Any, ...]


class Pickler:
    """Subclasses say how tensors and storages are written."""

    def __init__(self) -> None:
        self._output = bytearray(pickle.PROTO + b"\2")
        self._memo: dict[Any, tuple[int, Any]] = {}  # It keeps the objects, so ids stay theirs.
        self._path: list[Any] = []
        self._uncounted = 0

    def reduce_tensor(self, tensor: Any) -> Call:
        raise NotImplementedError

    def reduce_storage(self, storage: Any) -> Persistent:
        raise NotImplementedError

    def dumps(self, thing: Any) -> bytes:
        self._write(thing)
        check_written_size(len(self._output) - self._uncounted, "the pickle")
        return bytes(self._output + pickle.STOP)

    def refuse(self, what: str, advice: str = f"save {_ALLOWED}") -> NoReturn:
        place = "".join(f"[{key!r}]" for key in self._path if isinstance(key, str | int))
        raise TypeError(
            f"save: obj{place} is {what}, which load could not open, since it never runs a file's "
            f"code; {advice}"
        )

    def _remember(self, key: Any, thing: Any) -> None:
        number = len(self._memo)
        self._memo[key] = number, thing
        self._output += pickle.LONG_BINPUT + struct.pack("<I", number)

    def _write(self, thing: Any) -> None:
        kind, output = type(thing), self._output
        key = thing.dotted if kind is Name else id(thing)
        if thing is None or kind is bool:
            output += _SINGLETONS[thing]
        elif kind is float:
            output += pickle.BINFLOAT + struct.pack(">d", thing)
        elif kind is int:
            output += pickle.dumps(thing, 2)[2:-1]
        elif key in self._memo:
            output += pickle.LONG_BINGET + struct.pack("<I", self._memo[key][0])
        elif kind in (str, Version):
            data = thing.encode(errors="surrogatepass")
            if len(data) >= 1 << 32:
                raise ValueError("save: a pickle cannot hold 4 GB in one string or NumPy array")
            self._uncounted += max(len(data) - LONGEST_COUNTED, 0)
            output += pickle.BINUNICODE + struct.pack("<I", len(data)) + data
            self._remember(key, thing)
        elif kind is Name:
            module, _, name = thing.dotted.rpartition(".")
            output += pickle.GLOBAL + f"{module}\n{name}\n".encode()
            self._remember(key, thing)
        elif kind is Persistent:
            self._write_tuple(thing.identifier)
            output += pickle.BINPERSID
        elif kind in _CONSTANT_TYPES and CONSTANTS.get(repr(thing)) == thing:
            self._write(Name(repr(thing)))
        elif is_storage(thing):
            self._write(self.reduce_storage(thing))
        else:
            self._write_container(thing)

    def _write_member(self, key: Any, thing: Any) -> None:
        self._path.append(key)
        if len(self._path) > MOST_NESTING:
            raise ValueError(f"save: containers are nested deeper than the limit of {MOST_NESTING}")
        self._write(thing)
        self._path.pop()

    def _write_tuple(self, members: Iterable[Any]) -> None:
        self._output += pickle.MARK
        for member in members:
            self._write(member)
        self._output += pickle.TUPLE

    def _write_members(self, members: Iterable[Any], ending: bytes) -> None:
        self._output += pickle.MARK
        for number, member in enumerate(members):
            self._write_member(number, member)
        self._output += ending

    def _write_container(self, thing: Any) -> None:
        kind, output, state = type(thing), self._output, None
        if kind is tuple:
            self._write_members(thing, pickle.TUPLE)
        elif isinstance(thing, tuple) and kind not in (Call, Size):
            self._write_named_tuple(thing)
        elif kind is list:
            output += pickle.EMPTY_LIST
        elif kind in (dict, NamedTensors):
            output += pickle.EMPTY_DICT
        else:
            function, arguments, state = self._reduce(thing)
            self._write(Name(function))
            self._write_tuple(arguments)
            output += pickle.REDUCE
        if id(thing) in self._memo:  # It is made from its members, so they cannot wait for it.
            self.refuse(f"a {kind.__qualname__} that holds itself", "break the cycle")
        self._remember(id(thing), thing)
        if kind in (list, deque):
            self._write_members(thing, pickle.APPENDS)
        elif isinstance(thing, dict):
            output += pickle.MARK
            for key, member in thing.items():
                self._write_member(None, key)
                self._write_member(key, member)
            output += pickle.SETITEMS
        if state:
            self._write(state)
            output += pickle.BUILD

    def _write_named_tuple(self, thing: tuple[Any, ...]) -> None:
        kind = type(thing)
        name = f"{kind.__module__}.{kind.__qualname__}"
        if kind in named_tuples.RESULT_NAMES:
            self._write(Call(named_tuples.RESULT_NAMES[kind], (tuple(thing), {})))
        elif named_tuples.is_ours(kind):  # PyTorch has no such result.
            self._write_members(thing, pickle.TUPLE)
        elif named_tuples.record_class(name) is kind:
            self._write(Name(name))
            self._write_members(thing, pickle.TUPLE + pickle.NEWOBJ)
        else:
            self.refuse(
                f"a {kind.__qualname__}",
                "save tuple(it), or a named tuple that has no methods and is defined at the top "
                "of a module",
            )

    def checked_attributes(self, thing: Any, found: dict[str, Any]) -> dict[str, Any]:
        for name in found:
            if allow_list.is_reserved(thing, name):
                self.refuse(f"an object with the reserved attribute {name!r}", "rename that")
        return found

    def _reduce(self, thing: Any) -> Call:
        kind = type(thing)
        name = f"{kind.__module__}.{kind.__qualname__}"
        if isinstance(thing, Tensor):
            return self.reduce_tensor(thing)
        if kind is np.ndarray or isinstance(thing, np.generic | np.dtype):
            return self._reduce_numpy(thing)
        if kind is Call:
            call: Call = thing
            return call
        if kind in (OrderedDict, *allow_list.NAMESPACES):
            return Call(name, (), self.checked_attributes(thing, vars(thing)))
        if kind in (set, frozenset):
            return Call(name, (list(thing),))
        if kind in (range, slice):
            bounds = thing.start, thing.stop, thing.step
            if all(n is None or (type(n) is int and n.bit_length() <= 64) for n in bounds):
                return Call(name, bounds)
        if kind is defaultdict:
            if (factory := thing.default_factory) is None or factory in _FACTORY_NAMES:
                return Call(name, () if factory is None else (Name(_FACTORY_NAMES[factory]),))
            self.refuse("a defaultdict with a factory of its own", "save dict(it)")
        if kind in allow_list.PATHS.values():
            return Call(f"pathlib.{kind.__name__}", (str(thing),))
        return self._reduce_simple(thing, name)

    def _reduce_simple(self, thing: Any, name: str) -> Call:
        kind = type(thing)
        if kind is Counter:
            return Call(name, ())
        if kind is deque:
            return Call(name, ((), thing.maxlen))
        if kind is complex:
            return Call(name, (thing.real, thing.imag))
        if kind is bytes:
            return Call("_codecs.encode", (thing.decode("latin-1"), "latin1"))
        if kind is bytearray:
            return Call(name, (bytes(thing),))
        if kind is Size:
            return Call("torch.Size", (tuple(thing),))
        if kind is Device:
            return Call("torch.device", (thing.type, thing.index)[: 1 + (thing.index is not None)])
        if thing is strided:
            return Call("torch.serialization._get_layout", (repr(thing),))
        if hasattr(thing, "state_dict") and not isinstance(thing, type):
            self.refuse(f"a {kind.__qualname__}", "save its state_dict()")
        if isinstance(thing, np.ndarray):
            self.refuse(f"a {name}", "save numpy.asarray(it)")
        if hasattr(kind, "__dlpack__"):
            self.refuse(f"a {name}", FOREIGN_ADVICE)
        for base in (list, dict):
            if isinstance(thing, base):
                self.refuse(f"a {kind.__qualname__}", f"save {base.__name__}(it)")
        self.refuse(f"a {name}")

    def _reduce_numpy(self, thing: Any) -> Call:
        dtype = thing if isinstance(thing, np.dtype) else thing.dtype
        if not allow_list.is_plain_numpy(dtype):
            self.refuse(f"of NumPy's type {dtype}", "save arrays of numbers or strings")
        if thing is dtype:
            _, arguments, state = dtype.__reduce__()
            return Call("numpy.dtype", arguments, state)
        if isinstance(thing, np.generic):
            data = thing.tobytes()[: dtype.itemsize]
            return Call("numpy._core.multiarray.scalar", (dtype, data))
        state = 1, thing.shape, dtype, np.isfortran(thing), thing.tobytes("A")
        return Call(
            "numpy._core.multiarray._reconstruct", (Name("numpy.ndarray"), (0,), b"b"), state
        )
