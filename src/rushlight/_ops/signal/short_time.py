"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

import operator

from ..._core.dtypes import Array, DType
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel.primitives import ADD
from ..._prims import Tensor, as_pairs, check_none, positions, scatter
from ..nn.padding import pad
from .transform import along_one

_LEAST_OVERLAP = 1e-11


def _lengths(n_fft: int, hop_length: int | None, win_length: int | None) -> tuple[int, int, int]:
    n_fft = operator.index(n_fft)
    hop_length = n_fft // 4 if hop_length is None else operator.index(hop_length)
    win_length = n_fft if win_length is None else operator.index(win_length)
    if n_fft < 1:
        raise RuntimeError(f"n_fft must be at least 1, not {n_fft}")
    if hop_length < 1:
        raise RuntimeError(f"hop_length must be at least 1, not {hop_length}")
    if not 1 <= win_length <= n_fft:
        raise RuntimeError(f"win_length must be from 1 to n_fft ({n_fft}), not {win_length}")
    return n_fft, hop_length, win_length


def _margins(n_fft: int, win_length: int) -> tuple[int, int]:
    return (n_fft - win_length) // 2, (n_fft - win_length + 1) // 2


def _frame_window(
    input: Tensor, window: Tensor | None, n_fft: int, win_length: int, dtype: DType
) -> Tensor:
    """Return the window, or a rectangular one, in the middle of `n_fft` points."""
    if window is None:
        window = input.new_ones(win_length, dtype=dtype)
    elif window._spec.shape != (win_length,):
        raise RuntimeError(f"the window must have shape [{win_length}], not {list(window.shape)}")
    return window if win_length == n_fft else pad(window, _margins(n_fft, win_length))


@op
def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    """Return the `fft` of each windowed frame of a signal, as `[batch,] frequency, frame`.

    Frames have `n_fft` points and start `hop_length` apart, by default a quarter of that. With
    `center`, the signal is padded so that frame `t` is centred on point `t * hop_length`.

    >>> window = rushlight.hann_window(4)
    >>> rushlight.ones(6).stft(4, hop_length=2, window=window, return_complex=True).abs()
    tensor([[2., 2., 2., 2.],
            [1., 1., 1., 1.],
            [0., 0., 0., 0.]])
    """
    dtype, shape = input._spec.dtype, input._spec.shape
    if not (dtype.is_floating_point or dtype.is_complex):
        raise RuntimeError(f"the input must be floating-point or complex, not {dtype}")
    if len(shape) not in (1, 2):
        raise RuntimeError(f"the input must be 1-d or 2-d, but has shape {list(shape)}")
    n_fft, hop_length, win_length = _lengths(n_fft, hop_length, win_length)
    is_windowed = window is not None or win_length < n_fft
    window = _frame_window(input, window, n_fft, win_length, dtype)
    is_complex = dtype.is_complex or window._spec.dtype.is_complex
    if return_complex is None and not is_complex:
        raise RuntimeError("a real input needs return_complex=True, or False for pairs of reals")
    if onesided and is_complex:
        raise RuntimeError("onesided must be False when the input or the window is complex")
    if center and align_to_window is not None:
        raise RuntimeError("align_to_window applies only when center is False")

    if center:
        input = pad(input.unsqueeze(0), (n_fft // 2, n_fft // 2), pad_mode).squeeze(0)
    if n_fft > input.size(-1):
        raise RuntimeError(f"n_fft ({n_fft}) is more than the signal's {input.size(-1)} points")
    if align_to_window:
        input = pad(input, _margins(n_fft, win_length))
    frames = input.unfold(-1, n_fft, hop_length)
    is_whole = is_complex or (onesided is not None and not onesided)
    spectra = along_one(
        "fft" if is_whole else "rfft",
        frames * window if is_windowed else frames,
        None,
        -1,
        "ortho" if normalized else None,
    ).transpose(-1, -2)
    return spectra if return_complex or return_complex is None else as_pairs(spectra)


def _overlap_add(frames: Tensor, hop_length: int) -> Tensor:
    """Add up `[..., frame, point]`, with each frame `hop_length` points after the one before."""
    *batch, count, size = frames._spec.shape
    total = frames.new_zeros((*batch, size + hop_length * (count - 1)))
    starts = spec_of(total._spec.dtype, frames._spec.shape, (*total._spec.strides[:-1], 0, 0))
    offsets = positions(count).unsqueeze(1) * hop_length + positions(size)
    scatter(total, starts, offsets, frames, ADD)
    return total


def _refuse_overlap(least: Array) -> None:
    raise RuntimeError(
        f"the squared windows overlap-add to {least.item():g} at some point, but must reach "
        f"{_LEAST_OVERLAP:g} everywhere; use center=True, a shorter hop or another window"
    )


@op
def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """Return the signal whose `stft`, with the same arguments, is closest to the input.

    The result is trimmed or padded with zeros to `length` points, if that is given.

    >>> spectra = rushlight.arange(1.0, 7.0).stft(4, return_complex=True)
    >>> spectra.istft(4).round()
    tensor([1., 2., 3., 4., 5., 6.])
    """
    dtype, shape = input._spec.dtype, input._spec.shape
    if not dtype.is_complex:
        raise RuntimeError(f"the input must be complex, as from return_complex=True, not {dtype}")
    if len(shape) not in (2, 3) or 0 in shape:
        raise RuntimeError(f"the input must be 2-d or 3-d and not empty, not {list(shape)}")
    n_fft, hop_length, win_length = _lengths(n_fft, hop_length, win_length)
    if hop_length > win_length:
        raise RuntimeError(f"hop_length ({hop_length}) is more than win_length ({win_length})")
    window = _frame_window(input, window, n_fft, win_length, dtype.to_real())
    onesided = shape[-2] != n_fft if onesided is None else onesided
    frequencies = n_fft // 2 + 1 if onesided else n_fft
    if shape[-2] != frequencies:
        raise RuntimeError(f"{n_fft=} and {onesided=} need {frequencies} rows, not {shape[-2]}")
    if onesided and return_complex:
        raise RuntimeError("a one-sided input gives a real signal, so return_complex must be False")
    if window._spec.dtype.is_complex and not return_complex:
        raise RuntimeError("a complex window needs return_complex=True")

    start = n_fft // 2 if center else 0
    if length is None:
        length = n_fft + hop_length * (shape[-1] - 1) - 2 * start
    if length < 1:
        raise RuntimeError(f"the signal must have at least 1 point, not {length}")
    kept = slice(start, start + length)
    weights = _overlap_add((window * window).expand(shape[-1], n_fft), hop_length)[kept]
    least = weights.abs().min().double()
    check_none(least < _LEAST_OVERLAP, _refuse_overlap, least)
    frames = along_one(
        "ifft" if return_complex else "irfft",
        input.transpose(-1, -2),
        n_fft,
        -1,
        "ortho" if normalized else None,
    )
    signal = _overlap_add(frames * window, hop_length)[..., kept] / weights
    return signal if signal.size(-1) == length else pad(signal, (0, length - signal.size(-1)))
