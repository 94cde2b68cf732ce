"""Quantized tensors as plain ones and a description, and back."""

from __future__ import annotations

import math
from typing import Any

from .._core.dtypes import DType, float32, float64, int8, int32, uint8
from .._core.foreign import ForeignType
from .._core.layout import Shape
from .._core.spec import spec_of
from .._kernel.quantized.schemes import BLOCK_SCHEMES, CHANNEL_SCHEMES, BlockScheme
from .._ops.quantized import packed
from .._prims import Tensor, view
from .errors import FileError, brief
from .memory import fetched
from .shapes import checked_count, checked_layout

Description = dict[str, Any]
Parts = dict[str, Tensor]


def unreadable(shape: Shape, kind: str, what: str, dtype: Any = None) -> Tensor:
    """Return a tensor that can be listed, and that names its type when it is used."""
    message = f"{what} is of type {brief(kind)}, which Rushlight does not support"
    shown = dtype or ForeignType(kind[:200], _home="")
    return packed.Unreadable(math.prod(shape), kind, message, shown).tensor(spec_of(float32, shape))


def type_name(tensor: Tensor) -> str:
    """Name a tensor's scheme or, if it has none, its type."""
    storage = packed.packed_of(tensor)
    if storage is None:
        return tensor._spec.dtype._name
    return storage.type_name if isinstance(storage, packed.Unreadable) else storage.scheme.name


def savable(tensor: Tensor) -> Tensor:
    """Return a tensor that is plain, or is quantized and shows its values as they are."""
    if reason := packed.unreadable_reason(tensor):
        raise NotImplementedError(f"save: {reason}")
    shows_bits = tensor.is_quantized and tensor._spec.dtype is not float32
    return tensor.clone() if shows_bits else tensor


def storage_of(tensor: Tensor) -> packed.Quantized:
    storage = packed.packed_of(tensor)
    assert storage is not None
    return storage


def rows_of_blocks(tensor: Tensor) -> Tensor | None:
    """Return ggml's bytes with a row for each of the tensor's, if those are whole blocks."""
    storage, spec = packed.packed_of(tensor), tensor._spec
    if storage is None or not spec.shape:
        return None
    if not isinstance(scheme := storage.scheme, BlockScheme):
        return None
    strides = [step if size > 1 else 0 for size, step in zip(spec.shape, spec.strides, strict=True)]
    counts = [tensor._offset, *strides[:-1], spec.shape[-1]]
    if any(count % scheme.block for count in counts) or (spec.numel and strides[-1] != 1):
        return None
    offset, *strides, length = (count // scheme.block * scheme.block_bytes for count in counts)
    return view(storage.parts[0], (*spec.shape[:-1], length), (*strides, 1), offset)


def codes_of(tensor: Tensor) -> Tensor:
    """Return a view of the codes of a tensor that has one for each element."""
    spec = tensor._spec
    return view(storage_of(tensor).parts[0], spec.shape, spec.strides, tensor._offset)


def take_apart(tensor: Tensor, *, keeps_storage: bool = False) -> tuple[Description, Parts]:
    """Return a description for JSON, and plain tensors: all the storage's, or what a view needs."""
    storage, spec = storage_of(tensor), tensor._spec
    description: Description = {"scheme": storage.scheme.name, "shape": list(spec.shape)}
    span = (tensor._offset + spec.low, tensor._offset + spec.high) if spec.numel else (0, 0)
    start, stop = (0, storage.numel) if keeps_storage else span
    if isinstance(scheme := storage.scheme, BlockScheme):
        if not keeps_storage and (rows := rows_of_blocks(tensor)) is not None:
            return description, {"blocks": rows}
        first, last = start // scheme.block, -(-stop // scheme.block)
        parts = {"blocks": storage.parts[0][first * scheme.block_bytes : last * scheme.block_bytes]}
        skipped = first * scheme.block
    else:
        parts, skipped = _channel_parts(storage, start, stop)
        is_per_tensor = storage.given_scales is not None and storage.axis is None
        run = max(parts["codes"].numel(), 1) if is_per_tensor else storage.integers[0]
        description |= {"run": run, "axis": storage.axis}
        if spec.is_contiguous and spec.numel == parts["codes"].numel():
            parts["codes"] = view(parts["codes"], spec.shape, None)
    offset = tensor._offset - skipped if spec.numel else 0
    return description | {"strides": list(spec.strides), "offset": offset}, parts


def _channel_parts(storage: packed.Quantized, start: int, stop: int) -> tuple[Parts, int]:
    """Return parts that cover a range of elements, and how many elements come before them."""
    (run, channels), codes = storage.integers, storage.parts[0]
    if storage.given_scales is None:
        first, last = (start // run, -(-stop // run)) if storage.numel else (0, channels)
        rows = {"codes": codes[first * run : last * run], "scales": storage.parts[1][first:last]}
        return rows, first * run
    period = 1 if storage.axis is None else run * channels
    start, stop = start // period * period, -(-stop // period) * period
    parameters = {"scales": storage.given_scales, "zero_points": storage.parts[2]}
    return {"codes": codes[start:stop], **parameters}, start


def _part(parts: Parts, name: str, dtype: DType) -> Tensor:
    part = parts.get(name)
    # GGUF has no unsigned types.
    allowed = (int8, uint8) if dtype.itemsize == 1 else (dtype,)
    if not isinstance(part, Tensor) or part.is_quantized or part._spec.dtype not in allowed:
        raise FileError(f"its {name} are missing, or are not {dtype}")
    if not part._spec.is_contiguous:
        raise FileError(f"its {name} are not contiguous")
    return view(fetched(part), (part._spec.numel,), None, 0, dtype)


def put_together(description: Description, parts: Parts) -> Tensor:
    """Undo `take_apart`, for a description and parts from a file."""
    name = description.get("scheme")
    if not isinstance(name, str) or name not in BLOCK_SCHEMES | CHANNEL_SCHEMES:
        raise FileError(f"the quantization scheme {brief(name)} is unknown")
    try:
        if name in BLOCK_SCHEMES:
            scheme, blocks = BLOCK_SCHEMES[name], _part(parts, "blocks", uint8)
            count = blocks._spec.numel // scheme.block_bytes * scheme.block
            whole = packed.from_blocks(name, blocks, (count,))
        else:
            whole = _from_channels(name, description, parts)
    except FileError:
        raise
    except ValueError as error:
        raise FileError(str(error).partition(": ")[2]) from None
    shape, strides, offset = checked_layout(
        description.get("shape"),
        description.get("strides"),
        description.get("offset", 0),
        whole._spec.numel,
    )
    return view(whole, shape, strides, offset)


def _from_channels(name: str, description: Description, parts: Parts) -> Tensor:
    scheme, axis = CHANNEL_SCHEMES[name], description.get("axis")
    run = checked_count(description.get("run"), "the run")
    codes = _part(parts, "codes", scheme.codes)
    if not scheme.has_zero_points:
        scales = _part(parts, "scales", float32)
        if not codes._spec.numel:  # Its rows are empty, however many there are.
            return packed.from_codes(name, view(codes, (scales._spec.numel, 0), None), scales)
        return packed.from_codes(name, codes, scales, run=run)
    scales, points = _part(parts, "scales", float64), _part(parts, "zero_points", int32)
    if axis is None and scales._spec.numel != 1:
        raise FileError(f"it has {scales._spec.numel} scales, but no axis")
    if codes._spec.numel % max(run * scales._spec.numel, 1):
        raise FileError(f"its {scales._spec.numel} scales do not divide its codes")
    axis = None if axis is None else checked_count(axis, "the axis")
    return packed.from_codes(name, codes, scales, points, axis, run)
