"""Converts a file while holding one tensor at a time."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.dtypes import Array, float32, int8
from .._dispatch import op
from .._kernel.quantized.schemes import BLOCK_SCHEMES
from .._ops.quantized import packed, quantize
from .._ops.storage.pickling import restore_state
from .._prims import Tensor, array_of, view
from . import quantized, writing
from .errors import FileError, brief
from .listing import entries, open_file
from .memory import fetched, hollow
from .named_tensors import metadata_of
from .rewriting import Rewriter
from .sink import Observer
from .source import Access, Source

_PIECE = 1 << 20  # In elements.
_FILE_TYPES = {"q4_0": 2, "q8_0": 7}  # What llama.cpp calls a file that is mostly of one scheme.


@op
def _quantized_part(name: str, rows: Tensor, scheme: str, number: int) -> Array:
    try:
        part = quantized.storage_of(quantize(rows, scheme)).parts[number]
    except (RuntimeError, ValueError) as error:
        raise FileError(f"tensor {name!r} cannot be quantized: {error}") from None
    return array_of(part).view(np.uint8).copy()


def _with_memory(tensor: Tensor) -> Tensor:
    storage = packed.packed_of(tensor)
    if storage is None:
        return fetched(tensor)
    return storage.with_each_part(fetched).tensor(tensor._spec, tensor._offset)


def _quantized_later(name: str, tensor: Tensor, scheme: str, source: Source) -> Tensor:
    """Return a quantized tensor whose parts are computed when they are written."""
    shape = tensor._spec.shape
    length, count = shape[-1], math.prod(shape[:-1])

    def part(number: int, row_bytes: int) -> Tensor:
        def fetch() -> Array:
            rows, step = _with_memory(tensor).reshape(count, length), max(_PIECE // length, 1)
            made = np.empty(count * row_bytes, np.uint8)
            for start in range(0, count, step):
                piece = _quantized_part(name, rows[start : start + step], scheme, number)
                made[start * row_bytes :][: piece.size] = piece
                source.release()
            return made

        return hollow(count * row_bytes, fetch)

    if scheme in BLOCK_SCHEMES:
        layout = BLOCK_SCHEMES[scheme]
        return packed.from_blocks(
            scheme, part(0, length // layout.block * layout.block_bytes), shape
        )
    codes, scales = view(part(0, length), shape, None, 0, int8), part(1, float32.itemsize)
    return packed.from_codes(scheme, codes, view(scales, (count,), None, 0, float32))


class _Replacing(Rewriter):
    def __init__(self, replace: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self._replace = replace
        self._made: dict[Any, Tensor] = {}

    def replacement(self, thing: Any) -> Any:
        if not isinstance(thing, Tensor):
            return self.within(thing)
        key = thing._storage, thing._offset, thing._spec  # Tied weights stay tied.
        if key not in self._made:
            self._made[key] = self._replace(thing)
        return restore_state(self._made[key].as_subclass(type(thing)), thing.__getstate__())


class Conversion(Observer):
    """One file on its way to another. `note` hears of everything that is left out or as it was."""

    def __init__(self, path: str, output: str, note: Callable[[str], None]) -> None:
        self._path, self._output, self._note, self._progress = path, output, note, Observer()
        # Windows will not replace a file that is mapped.
        must_read = (
            sys.platform == "win32" and os.path.exists(output) and os.path.samefile(path, output)
        )
        self._source, self._found = open_file(path, Access.READ if must_read else Access.CONVERT)
        self._metadata = metadata_of(self._found)

    def expect(self, nbytes: int) -> None:
        self._progress.expect(nbytes)

    def advance(self, nbytes: int) -> None:
        self._source.release()
        self._progress.advance(nbytes)

    def quantize(self, scheme: str) -> None:
        """Quantize each float tensor that has rows of a suitable length."""
        block = BLOCK_SCHEMES[scheme].block if scheme in BLOCK_SCHEMES else 1
        names = {id(thing): name for name, thing in entries(self._found, self._path)}

        def quantized_one(tensor: Tensor) -> Tensor:
            spec, name = tensor._spec, names.get(id(tensor), "")
            is_matrix = spec.dtype.is_floating_point and len(spec.shape) > 1 and spec.numel
            is_small_already = tensor.scheme == scheme or spec.dtype.itemsize == 1
            if not is_matrix or packed.unreadable_reason(tensor) or is_small_already:
                return tensor
            if spec.shape[-1] % block:
                self._note(f"{name} stays as it is: {block} does not divide its row length")
                return tensor
            return _quantized_later(name, tensor, scheme, self._source)

        self._found = _Replacing(quantized_one).visit(self._found)
        if "general.architecture" in self._metadata and scheme in _FILE_TYPES:
            self._metadata["general.file_type"] = _FILE_TYPES[scheme]
            self._metadata["general.quantization_version"] = 2

    def _flat(self) -> dict[str, Any]:
        tensors: dict[str, Any] = {}
        others = []
        for name, thing in entries(self._found, self._path):
            is_numbers = isinstance(thing, np.ndarray) and thing.dtype.kind in "biufc"
            if not (isinstance(thing, Tensor) or is_numbers):
                others.append(name)
            elif not is_numbers and packed.has_no_elements(thing):
                kind = brief(quantized.type_name(thing))
                raise FileError(f"{self._path}: Rushlight lacks {kind}, the type of {brief(name)}")
            elif tensors.setdefault(name, thing) is not thing:
                raise FileError(f"{self._path}: two tensors would have the name {name!r}")
        if others:
            listed = ", ".join(others[:8]) + f" and {len(others) - 8} more" * (len(others) > 8)
            self._note(f"left out, since only .pt holds more than tensors: {listed}")
        return tensors

    def write(self, shard_bytes: int | None, progress: Observer) -> None:
        self._progress = progress
        format, metadata = writing.format_for(self._output), self._metadata
        thing = self._found if format == "pt" else self._flat()
        if format == "npy":
            if len(thing) != 1:
                raise FileError(f"{self._path}: it has {len(thing)} tensors, and .npy holds one")
            if metadata:
                self._note("left out, since .npy cannot hold it: the metadata")
            (thing,), metadata = thing.values(), {}
        writing.save(thing, self._output, True, None, metadata, shard_bytes, self)
