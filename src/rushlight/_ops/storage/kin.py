"""Brings the views of one large storage together again, as a pickle is loaded.

A small view is pickled with its own elements alone, and with its place in the storage. All the
storage's views are also pickled with one dictionary, in which they meet when they are loaded.
"""

from __future__ import annotations

import bisect
import weakref
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ..._core.dtypes import uint8
from ..._core.spec import Spec, spec_of
from ..._dispatch import op
from ..._lazy.base import Storage
from ..._prims import Tensor, empty, from_array, is_quantized, over, scatter, storage_of, view

Kin = dict[str, Any]

_ANY_ADDRESS = 64
_kin: weakref.WeakKeyDictionary[Storage, Kin] = weakref.WeakKeyDictionary()


class _Piece(NamedTuple):
    """A tensor that came alone, and the view of the storage that it was."""

    tensor: Tensor
    spec: Spec
    offset: int

    def start(self) -> int:
        return (self.offset + self.spec.low) * self.spec.itemsize

    def outline(self) -> Any:
        """Return an array with the same layout, for NumPy to compare and never to read."""
        fields = {
            "data": (_ANY_ADDRESS + self.offset * self.spec.itemsize, True),
            "shape": self.spec.shape,
            "strides": self.spec.byte_strides(),
            "typestr": f"|V{self.spec.itemsize}",
        }
        return np.asarray(SimpleNamespace(__array_interface__=fields))

    def move_to(self, storage: Storage) -> None:
        self.tensor._storage, self.tensor._spec = storage, self.spec
        self.tensor._offset = self.offset


def kin_of(storage: Storage) -> Kin:
    kin = _kin.setdefault(storage, {})
    kin["nbytes"] = storage.value.nbytes
    return kin


def join_whole(kin: Kin, storage: Storage) -> None:
    """Note that the storage itself has been loaded."""
    kin["whole"] = storage
    for piece in kin.pop("pieces", ()):
        piece.move_to(storage)


def join_piece(kin: Kin, tensor: Tensor, spec: Spec, offset: int) -> None:
    """Let a tensor keep its own memory, unless it has elements in common with another."""
    piece = _Piece(tensor, spec, offset)
    if "whole" in kin:
        piece.move_to(kin["whole"])
        return
    pieces = kin.setdefault("pieces", [])
    if "partial" in kin:
        _put(piece, kin["partial"])
    elif not is_quantized(tensor) and _meets_another(kin, piece):
        kin["partial"] = _uninitialised(over(tensor._storage, tensor._spec), kin["nbytes"])
        for each in (*pieces, piece):
            _put(each, kin["partial"])
    bisect.insort(pieces, piece, key=_Piece.start)


def _meets_another(kin: Kin, piece: _Piece) -> bool:
    pieces, length = kin["pieces"], (piece.spec.high - piece.spec.low) * piece.spec.itemsize
    longest = kin["longest"] = max(kin.get("longest", 0), length)
    first = bisect.bisect_right(pieces, piece.start() - longest, key=_Piece.start)
    stop = bisect.bisect_left(pieces, piece.start() + length, key=_Piece.start)
    return any(np.shares_memory(piece.outline(), each.outline()) for each in pieces[first:stop])


@op
def _uninitialised(beside: Tensor, nbytes: int) -> Storage:
    return storage_of(empty(spec_of(uint8, (nbytes,))))


def _put(piece: _Piece, storage: Storage) -> None:
    own = piece.tensor
    _copy(over(storage, piece.spec, piece.offset), over(own._storage, own._spec, own._offset))
    piece.move_to(storage)


@op(writes=True)
def _copy(target: Tensor, source: Tensor) -> None:
    """Unlike `copy_`, this lets the target's own elements share memory."""
    spec = target._spec
    shape = tuple([n if step else 1 for n, step in zip(spec.shape, spec.strides, strict=True)])
    distinct = view(source, shape, source._spec.strides)
    scatter(target, spec_of(spec.dtype, shape, spec.strides), from_array(0), distinct)
