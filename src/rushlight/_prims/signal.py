"""The prim that takes Fourier transforms."""

from __future__ import annotations

from typing import Any, Literal

from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._lazy.base import Tensor
from .routines import routine
from .structural import positions

Kind = Literal["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]

FROM_REAL = ("rfft", "ihfft")
TO_REAL = ("irfft", "hfft")
_OPPOSITE_NORMS = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


@routine("signal")
def fourier(input: Spec, *, kind: Kind, dims: tuple[int, ...], length: int, norm: str) -> Spec:
    """Transform a tensor that has elements along some dimensions, as `fft.<kind>n` does.

    The last of them has `length` points. Where one side is real, the other has half of those.
    """
    shape = list(input.shape)
    shape[dims[-1]] = length // 2 + 1 if kind in FROM_REAL else length
    dtype = input.dtype.to_real() if kind in TO_REAL else input.dtype.to_complex()
    return spec_of(dtype, tuple(shape))


def _has_a_mirror(half: Tensor, dim: int, length: int) -> Tensor:
    """Say which frequencies of half a spectrum stand for their negatives too."""
    shape = half._spec.shape
    frequencies = positions(shape[dim]).view(-1, *[1] * (len(shape) - 1 - dim))
    return (frequencies > 0) & (frequencies * 2 < length)


@fourier.derivative("input")
def _adjoint(grad: Tensor, kind: Kind, dims: tuple[int, ...], length: int, norm: str) -> Tensor:
    """It is the inverse transform with this one's scale."""
    if kind in FROM_REAL:
        grad = (grad * 0.5).where(_has_a_mirror(grad, dims[-1], length), grad)
    inverse = kind[1:] if kind.startswith("i") else f"i{kind}"
    back: Tensor = fourier(grad, kind=inverse, dims=dims, length=length, norm=_OPPOSITE_NORMS[norm])
    if kind in TO_REAL:
        return (back + back).where(_has_a_mirror(back, dims[-1], length), back)
    return back


@fourier.batching
def _of_batches(batch: Shape, input: Tensor, *, dims: tuple[int, ...], **options: Any) -> Any:
    return fourier(input, dims=tuple([len(batch) + dim for dim in dims]), **options)
