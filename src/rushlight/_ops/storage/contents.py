"""A storage's contents as `pickle` carries them."""

from __future__ import annotations

import pickle
import sys
from typing import Any

import numpy as np

from ..._core.dtypes import uint8
from ..._core.native import address_of
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._lazy.base import Storage
from ..._prims import Tensor, array_of, borrow, bytes_of, clone, export_array, from_array
from ..creation.fills import empty
from ..quantized.packed import Quantized, from_blocks, from_codes, packed_of
from .hosting import hosting


@op
def plain_fields(raw: Tensor, protocol: int) -> tuple[Any, str]:
    """Return a run of bytes and its device. From protocol 5 on, the bytes are not copied."""
    if raw.is_meta:
        return raw._spec.nbytes, "meta"
    device, raw = str(raw.device), raw.cpu()
    if protocol >= 5:
        return pickle.PickleBuffer(export_array(raw, False)), device  # type: ignore[arg-type]
    return array_of(raw).tobytes(), device


def _quantized_fields(packed: Quantized) -> tuple[Tensor, str, dict[str, Any]]:
    codes, *parameters = packed.parts
    details: dict[str, Any] = {"scheme": packed.scheme.name, "numel": packed.numel}
    if parameters:
        details |= {
            "scales": parameters[0] if packed.given_scales is None else packed.given_scales,
            "zero_points": parameters[1] if len(parameters) > 1 else None,
            "axis": packed.axis,
            "run": packed.integers[0],
        }
    return codes, str(codes.device), details


def fields_of(cell: Storage, protocol: int) -> tuple[Any, ...]:
    """Return the arguments from which `storage_from` makes an equal storage."""
    raw = bytes_of(cell)
    packed = packed_of(raw)
    return plain_fields(raw, protocol) if packed is None else _quantized_fields(packed)


@op
def duplicate(cell: Storage) -> Storage:
    raw = bytes_of(cell)
    if (packed := packed_of(raw)) is None:
        return raw.clone()._storage
    return packed.with_each_part(clone).tensor(raw._spec)._storage


def _holders(view: memoryview) -> int:
    return sys.getrefcount(view.obj)


_ONLY_THE_VIEW = _holders(memoryview(bytearray(1)))


def _bytes_over(contents: Any) -> Tensor:
    view = pickle.PickleBuffer(contents).raw()
    if view.readonly or not view.nbytes or hosting.copies_buffers:
        return from_array(np.frombuffer(view, np.uint8))
    is_bytearray = type(contents) is bytearray
    if is_bytearray:
        view = memoryview(contents)
    address = address_of(np.frombuffer(view, np.uint8))
    raw = borrow(address, spec_of(uint8, (view.nbytes,)), view)
    if is_bytearray:
        # It came in the stream, or out of band from a caller who may keep it. Only its other
        # references tell which, and once there are none the memory is private.
        raw._storage.value.exposure = lambda: _holders(view) > _ONLY_THE_VIEW or None
    return raw


def _quantized_from(codes: Tensor, scheme: str, numel: int, **channels: Any) -> Tensor:
    if channels:
        return from_codes(scheme, codes, **channels)
    is_odd = codes.is_cpu and address_of(array_of(codes)) % 2
    return from_blocks(scheme, clone(codes) if is_odd else codes, (numel,))


@op
def storage_from(contents: Any, device: str, quantization: dict[str, Any] | None) -> Storage:
    if quantization is not None:
        return _quantized_from(contents, **quantization)._storage
    if device == "meta":
        return empty(contents, dtype=uint8, device=device)._storage
    return _bytes_over(contents).to(device)._storage
