"""PyTorch's formats: a pickle and its storages, in a zip archive or, before 1.6, end to end."""

from __future__ import annotations

import io
from collections import OrderedDict
from typing import Any

from .._core import dtypes
from .._core.dtypes import DType
from .._prims import Tensor
from . import allow_list, archive, named
from .errors import FileError, PickleError, brief
from .instructions import Instructions
from .named_tensors import Metadata, NamedTensors
from .placement import Options
from .rebuilding import TorchUnpickler
from .reducing import TorchPickler
from .reviving import Reviver
from .sink import Sink
from .source import Source, opened
from .torch_names import StorageId, parse_id
from .unpickler import Unpickler

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_FOLDER = "archive/"


def folder_in(contents: archive.Archive) -> str | None:
    """Return the folder that has everything, if the archive is PyTorch's."""
    for name in contents.members:
        if name.endswith("/data.pkl") and name.count("/") == 1:
            return name.removesuffix("data.pkl")
    return None


def _element_type(wanted: StorageId) -> DType:
    return wanted.kind if isinstance(wanted.kind, DType) else dtypes.uint8


def read(contents: archive.Archive, folder: str, options: Options) -> Any:
    def text_of(name: str) -> bytes | bytearray | None:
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

    instructions = Instructions(contents.read(folder + "data.pkl"))
    storages = [
        member for name, member in contents.members.items() if name.startswith(folder + "data/")
    ]
    contents.read_ahead((member.filename, 0, member.file_size) for member in storages)
    found = _unpickled(TorchUnpickler(contents.source.name, options, open_storage), instructions)
    record = text_of(named.RECORD_KEY)
    if record is not None and type(found) in (dict, OrderedDict):
        attributes = vars(found) if type(found) is OrderedDict else {}
        found = NamedTensors(found, named.restore(contents.source, {}, {}, record).metadata)
        if "_metadata" in attributes:  # A state dict's versions.
            vars(found)["_metadata"] = attributes["_metadata"]
    return found


def _unpickled(unpickler: TorchUnpickler, instructions: Instructions) -> Any:
    found, options = unpickler.load(instructions), unpickler.options
    if options.is_nested:
        return found
    reviver = Reviver(is_wide=options.weights_only is not None and not options.weights_only)
    if options.refused is not None:
        options.refused.update(reviver.refused(unpickler.unbuilt))
        return found
    return reviver.revived(found, unpickler.unbuilt)


class _Survey(Unpickler):
    """Builds nothing, and only notes the storages: their sizes say where each one starts."""

    def __init__(self, encoding: str) -> None:
        super().__init__(encoding)
        self.ids: dict[str, StorageId] = {}

    def persistent(self, identifier: Any) -> None:
        if type(identifier) is not tuple or len(identifier) != 4:  # That is a module's class.
            wanted = parse_id(identifier)
            self.ids.setdefault(wanted.key, wanted)

    def _ignore(self, *operands: Any, **options: Any) -> None:
        pass

    call = build = set_items = add_items = _ignore


def read_legacy(source: Source, options: Options) -> Any:
    def pickle_at(start: int) -> Instructions:
        return Instructions(bytearray(), lambda at, n: source.read_on(start + at, n, "the pickle"))

    def next_pickle(unpickler: Unpickler) -> Any:
        found = unpickler.load(instructions := pickle_at(source.used))
        source.used += instructions.position
        return found

    magic = next_pickle(_Survey(options.encoding))
    if type(magic) is not int or magic != _LEGACY_MAGIC:
        raise FileError("it is a pickle, but not one of PyTorch's files")
    next_pickle(Unpickler()), next_pickle(Unpickler())  # A version, and the sizes of C's types.
    start, survey = source.used, _Survey(options.encoding)
    next_pickle(survey)
    if type(keys := next_pickle(Unpickler())) is not list:
        raise FileError(f"the list of storages is {brief(keys)}")
    starts, position = {}, source.used
    for key in keys:
        if not isinstance(key, str) or key not in survey.ids or key in starts:
            raise FileError(f"the list of storages has {brief(key)}, which the pickle does not")
        wanted = survey.ids[key]
        count = int.from_bytes(source.read(position, 8, f"the storage {brief(key)}"), "little")
        if count * wanted.kind.itemsize != wanted.nbytes:
            raise FileError(f"the storage {brief(key)} is given two sizes")
        starts[key], position = position + 8, position + 8 + wanted.nbytes
        source.check_holds(starts[key], wanted.nbytes, f"the storage {brief(key)}")
    source.used = position
    source.read_ahead([(at, survey.ids[key].nbytes) for key, at in starts.items()])

    def open_storage(wanted: StorageId) -> Tensor:
        if wanted.key not in starts or wanted != survey.ids[wanted.key]:
            raise FileError(f"the file lacks the storage {brief(wanted.key)}")
        flat = source.elements(starts[wanted.key], wanted.nbytes, _element_type(wanted))
        return options.place.storage(flat, wanted.location)

    return _unpickled(TorchUnpickler(source.name, options, open_storage), pickle_at(start))


@allow_list.allow("torch.storage._load_from_bytes")
def _nested_storage(unpickler: TorchUnpickler, data: Any) -> Any:
    """`pickle` itself writes one of PyTorch's storages as a whole file in the older format."""
    if unpickler.options.is_nested:
        raise PickleError("a storage cannot hold another")
    with opened(io.BytesIO(allow_list.expect(data, bytes, "the storage"))) as source:
        return read_legacy(source, unpickler.options._replace(is_nested=True))


def write(sink: Sink, thing: Any, metadata: Metadata) -> None:
    if metadata and type(thing) not in (dict, OrderedDict, NamedTensors):
        raise TypeError(f"save: only a dict can have metadata, not a {type(thing).__name__}")
    pickler, (_, record) = TorchPickler(data := io.BytesIO()), named.flatten({}, metadata)
    pickler.dump(thing)
    sink.observer.expect(sum(tensor.nbytes for tensor in pickler.contents))
    with archive.writing(sink) as writer:
        writer.add(f"{_FOLDER}data.pkl", data.getvalue())
        writer.add(f"{_FOLDER}byteorder", b"little")
        for key, tensor in enumerate(pickler.contents):
            writer.add(f"{_FOLDER}data/{key}", b"", tensor)
        writer.add(f"{_FOLDER}version", b"3\n")
        if record:
            writer.add(_FOLDER + named.RECORD_KEY, record.encode())
