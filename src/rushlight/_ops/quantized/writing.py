"""Writes into a quantized storage: decodes the blocks that are touched, and encodes them again."""

from __future__ import annotations

from ..._core.dtypes import bool_, float32
from ..._core.spec import spec_of
from ..._kernel.primitives import Primitive
from ..._kernel.quantized.schemes import BlockScheme, ChannelScheme
from ..._lazy.packed import Packed
from ..._prims import Tensor, assign, clone, copy, make_ready, over, positions, scatter, view
from ..indexing import searchsorted
from ..indexing.offsets import anywhere, extremes, padded, storage_positions
from .encoding import ENCODERS, affine_codes


def write_elements(
    packed: Packed,
    target: Tensor,
    source: Tensor,
    offsets: Tensor | None,
    combine: Primitive | None,
) -> None:
    spec, size = target._spec, _block_size(packed)
    if spec.dtype is not float32:
        raise RuntimeError(f"a quantized tensor cannot be written through a view as {spec.dtype}")
    count = packed.numel // size
    blocks = over(target._storage, spec_of(float32, (count, size)))
    chosen: slice | Tensor
    if offsets is None and spec.is_dense:
        first, stop = target._offset // size, -(-(target._offset + spec.numel) // size)
        chosen = slice(first, stop)
        floats = clone(blocks[chosen])
        assign(over(floats._storage, spec, target._offset - first * size), source)
    else:
        elements = storage_positions(target, offsets)
        owners = elements // size
        chosen = _distinct(owners)
        floats = blocks[chosen]
        places = searchsorted(chosen, owners) * size + elements % size
        scatter(floats, anywhere(floats, spec.shape), places, source, combine)
    encoded = _encode(packed, floats, chosen)
    make_ready(*encoded)  # Whatever can fail has failed by now, before any part changes.
    for part, new in zip(packed.parts, encoded, strict=False):
        view(part, (count, part._spec.numel // count), None)[chosen] = new
    make_ready(*packed.parts)


def _block_size(packed: Packed) -> int:
    """Return how many elements must be encoded together."""
    scheme = packed.scheme
    if isinstance(scheme, ChannelScheme):
        return 1 if scheme.has_zero_points else packed.integers[0]
    if scheme.name not in ENCODERS:
        raise RuntimeError(
            f"a {scheme.name} tensor can only be read; dequantize() it, or quantize() it to one of "
            f"{', '.join(ENCODERS)}"
        )
    return scheme.block


def _distinct(numbers: Tensor) -> Tensor:
    """Return the different values in order, without sorting."""
    low, high = extremes(numbers)
    is_present = copy(False, spec_of(bool_, (high - low + 1,)))
    is_present[numbers - low] = True
    return is_present.nonzero().view(-1) + low


def _encode(packed: Packed, floats: Tensor, chosen: slice | Tensor) -> tuple[Tensor, ...]:
    scheme = packed.scheme
    if isinstance(scheme, BlockScheme) or not scheme.has_zero_points:
        return ENCODERS[scheme.name](floats)
    run, channels = packed.integers
    _, scales, zero_points = packed.parts
    if channels > 1:
        elements = positions(len(floats)) + chosen.start if isinstance(chosen, slice) else chosen
        channel = padded(elements // run % channels, 1)
        scales, zero_points = scales[channel], zero_points[channel]
    return (affine_codes(floats, scales, zero_points, scheme.codes),)
