"""Makes quantized tensors from their bytes, and finds the bytes again."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ... import _prims
from ..._core.device import CPU
from ..._core.dtypes import float32, float64, int32, uint8
from ..._core.layout import Shape
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel.primitives import Primitive
from ..._kernel.quantized.schemes import (
    BLOCK_SCHEMES,
    CHANNEL_SCHEMES,
    BlockScheme,
    Scheme,
)
from ..._lazy.device import interface_of
from ..._lazy.packed import Packed
from ..._prims import Tensor, cast, clone, contiguous, make_ready, view
from .writing import write_elements


class Quantized(Packed):
    """A storage's quantized elements.

    With a block scheme, `parts` is ggml's bytes. With a channel scheme it is the codes, the float32
    scales and, but for "int8", the int32 zero points; element `i` belongs to channel
    `i // run % channels`, where `run, channels = integers`. PyTorch's types also remember
    `given_scales`, in float64, and the `axis` that they were made with, which is None per tensor.
    """

    given_scales: Tensor | None = None
    axis: int | None = None

    def __init__(
        self, scheme: Scheme, parts: tuple[Tensor, ...], numel: int, integers: tuple[int, ...] = ()
    ) -> None:
        make_ready(*parts)
        self.scheme, self.parts, self.numel, self.integers = scheme, parts, numel, integers
        self.device, self.kind = parts[0]._storage.value.device, scheme

    def write(
        self, target: Tensor, source: Tensor, offsets: Tensor | None, combine: Primitive | None
    ) -> None:
        write_elements(self, target, source, offsets, combine)

    def trimmed(self, tensor: Tensor, *, copies: bool = False) -> Tensor:
        """Return a float32 view with elements, over just the blocks or the rows that it spans."""
        spec, offset = tensor._spec, tensor._offset
        if isinstance(self.scheme, BlockScheme):
            size, count = self.scheme.block, 1
        elif self.scheme.has_zero_points:  # Each stretch needs all the scales and zero points.
            size, count = math.prod(self.integers), 1
        else:
            size, count = self.integers[0], 2
        first, stop = (offset + spec.low) // size, -(-(offset + spec.high) // size)
        cut = [p.view(self.numel // size, -1)[first:stop].view(-1) for p in self.parts[:count]]
        parts = *(map(clone, cut) if copies else cut), *self.parts[count:]
        twin = self.with_parts(parts, (stop - first) * size)
        if count > 1:
            twin.integers = size, stop - first
        return twin.tensor(spec, offset - first * size)

    def copied(self, tensor: Tensor) -> Tensor:
        return self.trimmed(tensor, copies=True)

    def with_parts(self, parts: tuple[Tensor, ...], numel: int | None = None) -> Quantized:
        """Return the same kind of storage over other parts, such as copies of these."""
        made = Quantized(self.scheme, parts, self.numel if numel is None else numel, self.integers)
        made.given_scales, made.axis = self.given_scales, self.axis
        return made

    def with_each_part(self, convert: Callable[[Tensor], Tensor]) -> Quantized:
        made = self.with_parts(tuple(map(convert, self.parts)))
        made.given_scales = None if self.given_scales is None else convert(self.given_scales)
        return made


class Unreadable(Quantized):
    """Stands for elements of a type that Rushlight lacks. Any use raises the message."""

    origin: Any = None  # What a file's reader notes, so that its writer can write the same.

    def __init__(self, numel: int, type_name: str, message: str, dtype: Any = float32) -> None:
        self.numel, self.type_name, self.message, self.dtype = numel, type_name, message, dtype
        self.device, self.kind = interface_of(CPU), type_name

    def __getattr__(self, name: str) -> None:
        if name in ("scheme", "parts", "integers"):
            raise NotImplementedError(self.message)
        raise AttributeError(name)


def packed_of(tensor: Tensor) -> Quantized | None:
    """Return the whole storage of a quantized tensor, or None for any other tensor.

    `packed.tensor(spec, offset)` makes a view of a new storage over the same parts.
    """
    return _prims.packed_of(tensor)  # type: ignore[return-value]


def unreadable_reason(tensor: Tensor) -> str | None:
    packed = packed_of(tensor)
    return packed.message if isinstance(packed, Unreadable) else None


def has_no_elements(tensor: Tensor) -> bool:
    """Say whether a tensor's type is one that cannot even be converted."""
    return isinstance(packed_of(tensor), Unreadable)


def _flat(tensor: Tensor) -> Tensor:
    return view(contiguous(tensor), (tensor._spec.numel,), None)


@op
def from_blocks(scheme: str, blocks: Tensor, shape: Shape) -> Tensor:
    """Return a contiguous tensor that takes over ggml's bytes, as uint8 at an even address."""
    layout, spec = BLOCK_SCHEMES[scheme], spec_of(float32, tuple(shape))
    count, rest = divmod(spec.numel, layout.block)
    if rest or blocks._spec.dtype is not uint8 or blocks._spec.numel != count * layout.block_bytes:
        raise ValueError(
            f"{blocks._spec} is not the blocks of a {scheme} tensor of shape {list(shape)}: each "
            f"{layout.block} elements take {layout.block_bytes} bytes"
        )
    return Quantized(layout, (_flat(blocks),), spec.numel).tensor(spec)


@op
def from_codes(
    scheme: str,
    codes: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    axis: int | None = None,
    run: int | None = None,
) -> Tensor:
    """Return a contiguous tensor that takes over one int8 or uint8 code for each element.

    "int8" has a scale for each row. PyTorch's types have a scale and a zero point for each position
    along `axis`, or just one. With `run`, the channels are as `Quantized` says, whatever the shape.
    """
    layout, shape = CHANNEL_SCHEMES[scheme], codes._spec.shape
    numel, channels = codes._spec.numel, scales._spec.numel
    if run is not None:
        is_right = not numel or (run > 0 and channels > 0 and numel % run == 0)
        is_right = is_right and (layout.has_zero_points or numel == run * channels)
    elif not layout.has_zero_points:
        run, is_right = math.prod(shape[-1:]), channels == math.prod(shape[:-1])
    else:
        is_right = channels == 1 if axis is None else shape[axis : axis + 1] == (channels,)
    given_points = 0 if zero_points is None else zero_points._spec.numel
    if not is_right or given_points != channels * layout.has_zero_points:
        raise ValueError(
            f"{channels} scales and {given_points} zero points do not suit {scheme} codes of shape "
            f"{list(shape)}"
        )
    if codes._spec.dtype is not layout.codes:
        raise ValueError(f"{scheme} has codes of type {layout.codes}, not {codes._spec.dtype}")
    parts: tuple[Tensor, ...] = _flat(codes), _flat(cast(scales, float32))
    if zero_points is not None:
        parts += (_flat(cast(zero_points, int32)),)
    given_scales = _flat(cast(scales, float64)) if layout.has_zero_points else None
    return over_codes(scheme, shape, parts, given_scales, axis, run)


def over_codes(
    scheme: str,
    shape: Shape,
    parts: tuple[Tensor, ...],
    given_scales: Tensor | None,
    axis: int | None,
    run: int | None = None,
) -> Tensor:
    """Do `from_codes` with parts that are flat, and of the right types and lengths."""
    spec = spec_of(float32, shape)
    if run is None:
        run = spec.numel if axis is None else math.prod(shape[axis + 1 :])
    integers = max(run, 1), max(parts[1]._spec.numel, 1)
    packed = Quantized(CHANNEL_SCHEMES[scheme], parts, spec.numel, integers)
    if given_scales is not None:
        packed.given_scales, packed.axis = given_scales, axis
    return packed.tensor(spec)
