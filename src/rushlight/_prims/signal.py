"""The prim that takes Fourier transforms."""

from __future__ import annotations

from typing import Any, Literal

from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._lazy.base import Tensor
from .routines import routine

Kind = Literal["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]

FROM_REAL = ("rfft", "ihfft")
TO_REAL = ("irfft", "hfft")


@routine("signal")
def fourier(input: Spec, *, kind: Kind, dims: tuple[int, ...], length: int, norm: str) -> Spec:
    """Transform a tensor that has elements along some dimensions, as `fft.<kind>n` does.

    The last of them has `length` points. Where one side is real, the other has half of those.
    """
    shape = list(input.shape)
    shape[dims[-1]] = length // 2 + 1 if kind in FROM_REAL else length
    dtype = input.dtype.to_real() if kind in TO_REAL else input.dtype.to_complex()
    return spec_of(dtype, tuple(shape))


@fourier.batching
def _of_batches(batch: Shape, input: Tensor, *, dims: tuple[int, ...], **options: Any) -> Any:
    return fourier(input, dims=tuple([len(batch) + dim for dim in dims]), **options)
