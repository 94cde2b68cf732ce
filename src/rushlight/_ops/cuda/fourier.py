"""Fourier transforms with cuFFT, for arguments that the public ops have checked."""

from __future__ import annotations

from typing import Any

from ..._backends.cuda.queues import default_queue
from ..._core import gpus
from ..._core.spec import spec_of
from ..._devices.cuda.library_calls import with_array
from ..._prims import Tensor, copy, join_parts, positions

_OPPOSITE_NORMS = {None: "forward", "backward": "forward", "forward": "backward", "ortho": "ortho"}


def transform_on_gpu(
    kind: str, input: Tensor, lengths: list[int], axes: list[int], norm: str | None
) -> Tensor:
    """Return a contiguous result. A real side is along the last of `axes`."""
    if not input._spec.numel:
        input = copy(0, spec_of(input._spec.dtype, tuple([n or 1 for n in input._spec.shape])))
    # The Hermitian transforms are conjugates of the opposite ones.
    if kind == "hfft":
        return _to_real(input.conj(), lengths, axes, _OPPOSITE_NORMS[norm])
    if kind == "ihfft":
        return _from_real(input, lengths, axes, _OPPOSITE_NORMS[norm]).conj().contiguous()
    if kind in ("fft", "ifft"):
        return _call(f"{kind}n", input, lengths, axes, norm)
    return (_from_real if kind == "rfft" else _to_real)(input, lengths, axes, norm)


def _call(name: str, input: Tensor, *arguments: Any) -> Tensor:
    """Transform on the default stream, since CuPy gives every stream the same plans and scratch."""
    function, queue = getattr(gpus.module("cupy.fft"), name), default_queue(input.device)
    return with_array(lambda array: [function(array, *arguments)], input, queue)[0]


def _from_real(input: Tensor, lengths: list[int], axes: list[int], norm: str | None) -> Tensor:
    half = _call("rfft", input, lengths[-1], axes[-1], norm)
    return _call("fftn", half, lengths[:-1], axes[:-1], norm) if axes[:-1] else half


def _to_real(half: Tensor, lengths: list[int], axes: list[int], norm: str | None) -> Tensor:
    """Drop the imaginary parts that no real signal has: cuFFT's result for them is undefined."""
    if axes[:-1]:
        half = _call("ifftn", half, lengths[:-1], axes[:-1], norm)
    if half._spec.dtype.is_complex:
        size, *later = half._spec.shape[axes[-1] :]
        frequencies = positions(size).view(size, *[1] * len(later))
        is_real = (frequencies == 0) | (frequencies * 2 == lengths[-1])
        spec = spec_of(half._spec.dtype, half._spec.shape)
        half = join_parts(half.real, half.imag.masked_fill(is_real, 0), spec)
    return _call("irfft", half, lengths[-1], axes[-1], norm)
