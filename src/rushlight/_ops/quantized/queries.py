"""What a quantized tensor says about its scheme, its codes and its scales."""

from __future__ import annotations

import contextlib
from typing import Any

from ... import _prims
from ..._core.dtypes import float32, float64, int8, int64, uint8
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel.quantized.schemes import BlockScheme, ChannelScheme
from ..._lazy.state import current
from ..._prims import Tensor, cast, clone, copy, view
from ..._schedule.affine import Affine, NotAffine, remap
from ..creation.options import strided
from ..shaping import cat
from . import names
from .packed import Quantized, Unreadable, packed_of

__all__ = [
    "int_repr",
    "q_per_channel_axis",
    "q_per_channel_scales",
    "q_per_channel_zero_points",
    "q_scale",
    "q_zero_point",
]


def is_quantized(self: Tensor) -> bool:
    """Whether the elements are kept as codes and scales.

    >>> rushlight.quantize(rushlight.ones(32), "q4_0").is_quantized
    True
    """
    return _prims.is_quantized(self) and self.layout is strided


def scheme(self: Tensor) -> str | None:
    """The name of the quantization scheme, or None.

    >>> rushlight.quantize(rushlight.ones(32), "q4_0").scheme
    'q4_0'
    """
    packed = packed_of(self)
    return packed.scheme.name if packed and is_quantized(self) else None


def shown_dtype(tensor: Tensor) -> Any:
    """Return PyTorch's type for a tensor that has one. To an op, it is float32 like any other."""
    if current().is_inside_op or tensor._spec.dtype is not float32:
        return tensor._spec.dtype
    if isinstance(packed := _quantized(tensor), Unreadable):
        return packed.dtype
    return names.QUANTIZED_TYPES.get(packed.scheme.name, float32)


def packed_bytes(tensor: Tensor) -> int:
    """Return the elements' share of the storage. As in PyTorch, its own types count only codes."""
    packed = _quantized(tensor)
    parts = packed.parts if packed.given_scales is None else packed.parts[:1]
    total = sum(part._spec.nbytes for part in parts)
    return -(-total * tensor._spec.numel // max(packed.numel, 1))


def remarks(tensor: Tensor) -> list[str]:
    """Return what a quantized tensor's text ends with, as in PyTorch for its own types."""
    packed, words = _quantized(tensor), [f"size={tensor._spec.shape}"]
    if packed.given_scales is None:
        return [*words, f"scheme={packed.scheme.name!r}", f"nbytes={packed_bytes(tensor)}"]
    words += [f"dtype=torch.{packed.scheme.name}", f"quantization_scheme={qscheme(tensor)}"]
    if packed.axis is None:
        return [*words, f"scale={q_scale(tensor)}", f"zero_point={q_zero_point(tensor)}"]
    with contextlib.suppress(RuntimeError):  # A view may have no one dimension of channels.
        words.append(f"scale={q_per_channel_scales(tensor)}")
        words.append(f"zero_point={q_per_channel_zero_points(tensor)}")
        words.append(f"axis={q_per_channel_axis(tensor)}")
    return words


def _quantized(tensor: Tensor) -> Quantized:
    packed = packed_of(tensor)
    if packed is None:
        raise NotImplementedError(f"the tensor is {tensor._spec.dtype}, and not quantized")
    return packed


@op
def int_repr(input: Tensor) -> Tensor:
    """Return a copy of the codes. Those of "q4_0" are from -8 to 7.

    >>> rushlight.quantize(rushlight.tensor([0.25, -1.0]), "int8").int_repr()
    tensor([  32, -127], dtype=torch.int8)
    """
    packed, spec = _quantized(input), input._spec
    if spec.dtype is not float32:
        raise RuntimeError(f"a quantized tensor has no codes when it is viewed as {spec.dtype}")
    layout, codes = packed.scheme, packed.parts[0]
    if isinstance(layout, BlockScheme):
        if layout.name not in ("q8_0", "q4_0"):
            raise NotImplementedError(f"the codes of {layout.name} mean little without its scales")
        codes = codes.view(-1, layout.block_bytes)[:, 2:]
        if layout.name == "q4_0":
            codes = cat([codes & 15, codes >> 4], 1) - 8
        codes = copy(codes, spec_of(uint8, codes._spec.shape)).view(int8)
    return clone(view(codes, spec.shape, spec.strides, input._offset))


@op
def qscheme(input: Tensor) -> names.qscheme:
    """Say whether the tensor has one scale, or one for each channel.

    >>> rushlight.quantize_per_tensor(rushlight.ones(2), 0.5, 0, rushlight.qint8).qscheme()
    torch.per_tensor_affine
    """
    packed = _by_channel(input)
    if packed.given_scales is None:
        return names.per_channel_symmetric
    return names.per_tensor_affine if packed.axis is None else names.per_channel_affine


def _by_channel(tensor: Tensor) -> Quantized:
    packed = _quantized(tensor)
    if not isinstance(packed.scheme, ChannelScheme):
        raise RuntimeError(f"{packed.scheme.name} has a scale for each block, not for each channel")
    return packed


def _parameters(tensor: Tensor, *, per_tensor: bool) -> tuple[Tensor, Tensor]:
    """Return the scales and zero points of the whole storage."""
    packed, kind = _by_channel(tensor), qscheme(tensor)
    if per_tensor != (kind is names.per_tensor_affine):
        wanted = "one scale" if per_tensor else "a scale for each channel"
        raise RuntimeError(f"the tensor must have {wanted}, but it is {kind}")
    if packed.given_scales is None:
        scales = cast(packed.parts[1], float64)
        return scales, copy(0, spec_of(int64, scales._spec.shape))
    return packed.given_scales, cast(packed.parts[2], int64)


def _channels(tensor: Tensor) -> tuple[int, int, int]:
    """Return a view's dimension of channels, its first channel and the step between them."""
    packed, spec = _by_channel(tensor), tensor._spec
    (run, channels), usual = packed.integers, packed.axis or 0
    if not spec.numel:
        return usual, 0, 1
    steps = [(dim, stride) for dim, stride in enumerate(spec.strides) if spec.shape[dim] > 1]
    shape, strides = (packed.numel // run // channels, channels, run), (channels * run, run, 1)
    try:
        found = remap(Affine(tensor._offset).plus(0, steps), shape, strides, (0, 1, 0), spec.shape)
    except NotAffine:
        found = None
    if found is None or len(found.strides) > 1 or not spec.shape:
        raise RuntimeError(
            f"no one dimension of this view of shape {list(spec.shape)} has channels"
        )
    if found.strides:
        ((axis, step),) = found.strides
        return axis, found.offset, step
    # It has one channel, so any dimension would serve. Prefer one that is cut down to that channel.
    cut = [dim for dim, size in enumerate(spec.shape) if size == 1 and spec.strides[dim] == run]
    axis = min(usual, len(spec.shape) - 1)
    return cut[0] if cut and spec.shape[axis] > 1 else axis, found.offset, 0


def _of_view(tensor: Tensor, parameters: Tensor) -> Tensor:
    axis, first, step = _channels(tensor)
    return clone(view(parameters, (tensor._spec.shape[axis],), (step,), first))


@op
def q_scale(input: Tensor) -> float:
    """Return the scale of a tensor from `quantize_per_tensor`.

    >>> rushlight.quantize_per_tensor(rushlight.ones(2), 0.1, 3, rushlight.qint8).q_scale()
    0.1
    """
    return float(_parameters(input, per_tensor=True)[0])


@op
def q_zero_point(input: Tensor) -> int:
    """Return the zero point of a tensor from `quantize_per_tensor`.

    >>> rushlight.quantize_per_tensor(rushlight.ones(2), 0.1, 3, rushlight.qint8).q_zero_point()
    3
    """
    return int(_parameters(input, per_tensor=True)[1])


@op
def q_per_channel_scales(input: Tensor) -> Tensor:
    """Return the scale of each channel, or of each row of an "int8" matrix.

    >>> rushlight.quantize(rushlight.tensor([[127.0], [254.0]]), "int8").q_per_channel_scales()
    tensor([1., 2.], dtype=torch.float64)
    """
    return _of_view(input, _parameters(input, per_tensor=False)[0])


@op
def q_per_channel_zero_points(input: Tensor) -> Tensor:
    """Return the zero point of each channel.

    >>> rushlight.quantize(rushlight.ones(2, 3), "int8").q_per_channel_zero_points()
    tensor([0, 0])
    """
    return _of_view(input, _parameters(input, per_tensor=False)[1])


@op
def q_per_channel_axis(input: Tensor) -> int:
    """Return the dimension along which the scales differ.

    >>> rushlight.quantize(rushlight.ones(2, 3), "int8").T.q_per_channel_axis()
    1
    """
    _parameters(input, per_tensor=False)
    return _channels(input)[0]
