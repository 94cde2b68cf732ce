"""PyTorch's formats: a pickle and its storages, in a zip archive or, before 1.6, end to end."""

from __future__ import annotations

import io
from collections import OrderedDict, deque
from typing import Any

from .._core import dtypes
from .._core.dtypes import DType
from .._prims import Tensor
from . import allow_list, archive, named
from .errors import FileError, PickleError, brief, check_nesting
from .placement import Options
from .rebuilding import TorchUnpickler
from .reducing import TorchPickler
from .sink import Sink
from .source import Source
from .torch_names import StorageId, parse_id
from .unpickler import Constructor, Unfinished, Unpickler

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_FOLDER = "archive/"
_COLLECTIONS = (list, tuple, set, frozenset, deque)
_WITH_ATTRIBUTES = (Tensor, OrderedDict, *allow_list.NAMESPACES)
_INSPECTED = (dict, Constructor, Unfinished, *_COLLECTIONS, *_WITH_ATTRIBUTES)


def folder_in(contents: archive.Archive) -> str | None:
    """Return the folder that has everything, if the archive is PyTorch's."""
    for name in contents.members:
        if name.endswith("/data.pkl") and name.count("/") == 1:
            return name.removesuffix("data.pkl")
    return None


def _element_type(wanted: StorageId) -> DType:
    return wanted.kind if isinstance(wanted.kind, DType) else dtypes.uint8


def read(contents: archive.Archive, folder: str, options: Options) -> Any:
    def text_of(name: str) -> bytes | None:
        return contents.read(folder + name) if folder + name in contents.members else None

    if folder + "constants.pkl" in contents.members:
        raise FileError("it is a TorchScript archive, which holds code; save a state_dict instead")
    order = (text_of("byteorder") or b"little").decode("latin-1")
    if order not in ("little", "big"):
        raise FileError(f"the byte order {brief(order)} is unknown")

    def open_storage(wanted: StorageId) -> Tensor:
        name = f"{folder}data/{wanted.key}"
        if name not in contents.members:
            raise FileError(f"the archive lacks the storage {brief(name)}")
        # PyTorch does not say how wide an untyped storage's elements are.
        if order == "big" and wanted.is_untyped:
            raise FileError("an untyped storage in a big-endian file is not supported")
        flat = contents.elements(name, 0, wanted.nbytes, _element_type(wanted), order)
        return options.place.storage(flat, wanted.location)

    unpickler = TorchUnpickler(contents.source.name, open_storage, options.encoding)
    found = _checked(unpickler.load(io.BytesIO(contents.read(folder + "data.pkl"))))
    record = text_of(named.RECORD_KEY)
    if record is not None and isinstance(found, dict):
        attributes = vars(found) if type(found) is OrderedDict else {}
        found = named.NamedTensors(found, named.restore({}, {}, record).metadata)
        if "_metadata" in attributes:  # A state dict's versions.
            vars(found)["_metadata"] = attributes["_metadata"]
    return found


def _checked(root: Any) -> Any:
    """See that a result is not too deep, and holds nothing that was only meant for building it."""
    level, seen, depth = [root], set(), 0
    while level:
        check_nesting(depth)
        members: list[Any] = []
        for thing in level:
            if not isinstance(thing, _INSPECTED) or id(thing) in seen:
                continue
            seen.add(id(thing))
            if isinstance(thing, Constructor | Unfinished):
                raise PickleError(f"the pickle holds {thing.name} itself, which is not data")
            if isinstance(thing, (dict, *_COLLECTIONS)):
                members += thing
            if isinstance(thing, dict):
                members += thing.values()
            if isinstance(thing, _WITH_ATTRIBUTES):
                members += vars(thing).values()
        level, depth = members, depth + 1
    return root


class _Survey(TorchUnpickler):
    """Builds nothing, and only notes the storages: their sizes say where each one starts."""

    def __init__(self, name: str, encoding: str) -> None:
        super().__init__(name, NotImplemented, encoding)
        self.ids: dict[str, StorageId] = {}

    def persistent(self, identifier: Any) -> None:
        wanted = parse_id(identifier)
        self.ids.setdefault(wanted.key, wanted)

    def _ignore(self, target: Any, operand: Any) -> None:
        pass

    call = build = set_items = add_items = _ignore  # type: ignore[assignment]


def read_legacy(source: Source, options: Options) -> Any:
    stream, plain = source.stream(), Unpickler()
    magic = _Survey(source.name, options.encoding).load(stream)
    if type(magic) is not int or magic != _LEGACY_MAGIC:
        raise FileError("it is a pickle, but not one of PyTorch's files")
    plain.load(stream), plain.load(stream)  # A version, and the sizes of C's types.
    start, survey = stream.tell(), _Survey(source.name, options.encoding)
    survey.load(stream)
    keys = allow_list.expect(plain.load(stream), list, "the list of storages")
    starts, position = {}, stream.tell()
    for key in keys:
        if not isinstance(key, str) or key not in survey.ids or key in starts:
            raise FileError(f"the list of storages has {brief(key)}, which the pickle does not")
        wanted = survey.ids[key]
        count = int.from_bytes(source.read(position, 8, f"the storage {brief(key)}"), "little")
        if count * wanted.kind.itemsize != wanted.nbytes:
            raise FileError(f"the storage {brief(key)} is given two sizes")
        starts[key], position = position + 8, position + 8 + wanted.nbytes
        source.check_holds(starts[key], wanted.nbytes, f"the storage {brief(key)}")

    def open_storage(wanted: StorageId) -> Tensor:
        if wanted.key not in starts or wanted != survey.ids[wanted.key]:
            raise FileError(f"the file lacks the storage {brief(wanted.key)}")
        flat = source.elements(starts[wanted.key], wanted.nbytes, _element_type(wanted))
        return options.place.storage(flat, wanted.location)

    stream.seek(start)
    return _checked(TorchUnpickler(source.name, open_storage, options.encoding).load(stream))


def write(sink: Sink, thing: Any, metadata: named.Metadata) -> None:
    if metadata and type(thing) not in (dict, OrderedDict, named.NamedTensors):
        raise TypeError(f"save: only a dict can have metadata, not a {type(thing).__name__}")
    pickler = TorchPickler()
    data, (_, record) = pickler.dumps(thing), named.flatten({}, metadata)
    sink.observer.expect(sum(tensor.nbytes for tensor in pickler.contents))
    with archive.writing(sink) as writer:
        writer.add(f"{_FOLDER}data.pkl", data)
        writer.add(f"{_FOLDER}byteorder", b"little")
        for key, tensor in enumerate(pickler.contents):
            writer.add(f"{_FOLDER}data/{key}", b"", tensor)
        writer.add(f"{_FOLDER}version", b"3\n")
        if record:
            writer.add(_FOLDER + named.RECORD_KEY, record.encode())
