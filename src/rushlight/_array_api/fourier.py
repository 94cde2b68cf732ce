"""The standard's Fourier transforms, which say `axis` and `axes` where the ops say `dim`."""

from __future__ import annotations

from collections.abc import Sequence

from .._core.device import DeviceLike
from .._core.dtypes import DType
from .._dispatch import op
from .._ops.signal import fourier, frequencies
from .._prims import Tensor
from .manipulation import Axes


@op
def fft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Tensor:
    """Return the Fourier transform along an axis, cut or padded to `n` first.

    >>> xp = rushlight.array_api
    >>> xp.fft.fft(xp.asarray([2, 0], dtype=xp.complex64))
    tensor([2.+0.j, 2.+0.j])
    """
    return fourier.fft(x, n, axis, norm)


@op
def ifft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Tensor:
    """Invert `fft`.

    >>> xp = rushlight.array_api
    >>> xp.fft.ifft(xp.asarray([2, 0], dtype=xp.complex64))
    tensor([1.+0.j, 1.+0.j])
    """
    return fourier.ifft(x, n, axis, norm)


@op
def rfft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Tensor:
    """Return the Fourier transform of a real signal, without the negative frequencies.

    >>> xp = rushlight.array_api
    >>> xp.fft.rfft(xp.ones(4))
    tensor([4.+0.j, 0.+0.j, 0.+0.j])
    """
    return fourier.rfft(x, n, axis, norm)


@op
def irfft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Tensor:
    """Invert `rfft`, giving `n` real samples.

    >>> xp = rushlight.array_api
    >>> xp.fft.irfft(xp.asarray([2, 0], dtype=xp.complex64))
    tensor([1., 1.])
    """
    return fourier.irfft(x, n, axis, norm)


@op
def hfft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Tensor:
    """Return the real Fourier transform of a Hermitian signal, given its first half.

    >>> xp = rushlight.array_api
    >>> xp.fft.hfft(xp.asarray([2, 0], dtype=xp.complex64))
    tensor([2., 2.])
    """
    return fourier.hfft(x, n, axis, norm)


@op
def ihfft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Tensor:
    """Invert `hfft`.

    >>> xp = rushlight.array_api
    >>> xp.fft.ihfft(xp.ones(2))
    tensor([1.-0.j, 0.-0.j])
    """
    return fourier.ihfft(x, n, axis, norm)


@op
def fftn(
    x: Tensor,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str = "backward",
) -> Tensor:
    """Do `fft` along several axes, cut or padded to the sizes `s` first.

    >>> xp = rushlight.array_api
    >>> xp.fft.fftn(xp.ones((2, 4), dtype=xp.complex64)).shape
    torch.Size([2, 4])
    """
    return fourier.fftn(x, s, axes, norm)


@op
def ifftn(
    x: Tensor,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str = "backward",
) -> Tensor:
    """Invert `fftn`.

    >>> xp = rushlight.array_api
    >>> xp.fft.ifftn(xp.ones((2, 4), dtype=xp.complex64)).shape
    torch.Size([2, 4])
    """
    return fourier.ifftn(x, s, axes, norm)


@op
def rfftn(
    x: Tensor,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str = "backward",
) -> Tensor:
    """Do `fftn` on a real signal, without the last axis' negative frequencies.

    >>> xp = rushlight.array_api
    >>> xp.fft.rfftn(xp.ones((2, 4))).shape
    torch.Size([2, 3])
    """
    return fourier.rfftn(x, s, axes, norm)


@op
def irfftn(
    x: Tensor,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str = "backward",
) -> Tensor:
    """Invert `rfftn`.

    >>> xp = rushlight.array_api
    >>> xp.fft.irfftn(xp.ones((2, 4), dtype=xp.complex64)).shape
    torch.Size([2, 6])
    """
    return fourier.irfftn(x, s, axes, norm)


@op
def fftshift(x: Tensor, /, *, axes: Axes | None = None) -> Tensor:
    """Move the zero frequency to the middle of some axes, or of all.

    >>> xp = rushlight.array_api
    >>> xp.fft.fftshift(xp.asarray([0, 1, -1]))
    tensor([-1,  0,  1])
    """
    return frequencies.fftshift(x, axes)


@op
def ifftshift(x: Tensor, /, *, axes: Axes | None = None) -> Tensor:
    """Invert `fftshift`.

    >>> xp = rushlight.array_api
    >>> xp.fft.ifftshift(xp.asarray([-1, 0, 1]))
    tensor([ 0,  1, -1])
    """
    return frequencies.ifftshift(x, axes)


@op
def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: DeviceLike = None
) -> Tensor:
    """Return the frequencies of `fft`'s result, for `n` samples that are `d` apart.

    >>> xp = rushlight.array_api
    >>> xp.fft.fftfreq(4)
    tensor([ 0.0000,  0.2500, -0.5000, -0.2500])
    """
    return frequencies.fftfreq(n, d, dtype=dtype, device=device)


@op
def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: DeviceLike = None
) -> Tensor:
    """Return the frequencies of `rfft`'s result, for `n` samples that are `d` apart.

    >>> xp = rushlight.array_api
    >>> xp.fft.rfftfreq(4)
    tensor([0.0000, 0.2500, 0.5000])
    """
    return frequencies.rfftfreq(n, d, dtype=dtype, device=device)
