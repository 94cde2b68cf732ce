"""Discrete Fourier transforms, along one, two or any number of dimensions."""

from __future__ import annotations

from ..._dispatch import op
from ..._prims import Tensor
from ..shaping.common import Integers
from .transform import along_many, along_one


@op
def fft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the discrete Fourier transform along one dimension.

    The input is trimmed or padded with zeros to `n` points. `norm` says which direction is divided
    by `n`: "backward" (the default), "forward", or "ortho" for the square root in both.

    >>> rushlight.fft.fft(rushlight.tensor([1.0, 2.0, 3.0, 4.0])).real
    tensor([10., -2., -2., -2.])
    """
    return along_one("fft", input, n, dim, norm)


@op
def ifft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the inverse of `fft`.

    >>> rushlight.fft.ifft(rushlight.tensor([4.0, 0.0, 0.0, 0.0])).real
    tensor([1., 1., 1., 1.])
    """
    return along_one("ifft", input, n, dim, norm)


@op
def rfft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the `n // 2 + 1` terms of a real input's `fft` that determine the rest.

    >>> rushlight.fft.rfft(rushlight.ones(4)).abs()
    tensor([4., 0., 0.])
    """
    return along_one("rfft", input, n, dim, norm)


@op
def irfft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the inverse of `rfft`, with `n` points. An odd `n` must be given.

    >>> rushlight.fft.irfft(rushlight.tensor([3.0, 0.0]), n=3)
    tensor([1., 1., 1.])
    """
    return along_one("irfft", input, n, dim, norm)


@op
def hfft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the real spectrum of a Hermitian signal, given the signal's first half.

    >>> rushlight.fft.hfft(rushlight.tensor([1.0, 2.0, 3.0]))
    tensor([ 8., -2.,  0., -2.])
    """
    return along_one("hfft", input, n, dim, norm)


@op
def ihfft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the inverse of `hfft`.

    >>> rushlight.fft.ihfft(rushlight.tensor([8.0, -2.0, 0.0, -2.0])).real
    tensor([1., 2., 3.])
    """
    return along_one("ihfft", input, n, dim, norm)


@op
def fft2(
    input: Tensor,
    s: Integers | None = None,
    dim: Integers | None = (-2, -1),
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the `fft` along two dimensions, with `s` points in each.

    >>> rushlight.fft.fft2(rushlight.ones(2, 2)).abs()
    tensor([[4., 0.],
            [0., 0.]])
    """
    return along_many("fft", input, s, dim, norm)


@op
def ifft2(
    input: Tensor,
    s: Integers | None = None,
    dim: Integers | None = (-2, -1),
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the inverse of `fft2`.

    >>> rushlight.fft.ifft2(rushlight.ones(2, 2)).abs()
    tensor([[1., 0.],
            [0., 0.]])
    """
    return along_many("ifft", input, s, dim, norm)


@op
def rfft2(
    input: Tensor,
    s: Integers | None = None,
    dim: Integers | None = (-2, -1),
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return a real input's `fft2`, with only half of the last transformed dimension.

    >>> rushlight.fft.rfft2(rushlight.ones(2, 4)).abs()
    tensor([[8., 0., 0.],
            [0., 0., 0.]])
    """
    return along_many("rfft", input, s, dim, norm)


@op
def irfft2(
    input: Tensor,
    s: Integers | None = None,
    dim: Integers | None = (-2, -1),
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the inverse of `rfft2`.

    >>> rushlight.fft.irfft2(rushlight.ones(2, 2))
    tensor([[1., 0.],
            [0., 0.]])
    """
    return along_many("irfft", input, s, dim, norm)


@op
def hfft2(
    input: Tensor,
    s: Integers | None = None,
    dim: Integers | None = (-2, -1),
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the real `fft2` of a Hermitian signal, given half of its last dimension.

    >>> rushlight.fft.hfft2(rushlight.ones(2, 2))
    tensor([[4., 0.],
            [0., 0.]])
    """
    return along_many("hfft", input, s, dim, norm)


@op
def ihfft2(
    input: Tensor,
    s: Integers | None = None,
    dim: Integers | None = (-2, -1),
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the inverse of `hfft2`.

    >>> rushlight.fft.ihfft2(rushlight.ones(2, 4)).abs()
    tensor([[1., 0., 0.],
            [0., 0., 0.]])
    """
    return along_many("ihfft", input, s, dim, norm)


@op
def fftn(
    input: Tensor,
    s: Integers | None = None,
    dim: Integers | None = None,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the `fft` along `dim`, or the last `len(s)` dimensions, or all, with `s` points.

    >>> rushlight.fft.fftn(rushlight.ones(2, 2)).abs()
    tensor([[4., 0.],
            [0., 0.]])
    """
    return along_many("fft", input, s, dim, norm)


@op
def ifftn(
    input: Tensor,
    s: Integers | None = None,
    dim: Integers | None = None,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the inverse of `fftn`.

    >>> rushlight.fft.ifftn(rushlight.ones(2, 2)).abs()
    tensor([[1., 0.],
            [0., 0.]])
    """
    return along_many("ifft", input, s, dim, norm)


@op
def rfftn(
    input: Tensor,
    s: Integers | None = None,
    dim: Integers | None = None,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return a real input's `fftn`, with only half of the last transformed dimension.

    >>> rushlight.fft.rfftn(rushlight.ones(2, 4)).abs()
    tensor([[8., 0., 0.],
            [0., 0., 0.]])
    """
    return along_many("rfft", input, s, dim, norm)


@op
def irfftn(
    input: Tensor,
    s: Integers | None = None,
    dim: Integers | None = None,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the inverse of `rfftn`.

    >>> rushlight.fft.irfftn(rushlight.ones(2, 2))
    tensor([[1., 0.],
            [0., 0.]])
    """
    return along_many("irfft", input, s, dim, norm)


@op
def hfftn(
    input: Tensor,
    s: Integers | None = None,
    dim: Integers | None = None,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the real `fftn` of a Hermitian signal, given half of its last dimension.

    >>> rushlight.fft.hfftn(rushlight.ones(2, 2))
    tensor([[4., 0.],
            [0., 0.]])
    """
    return along_many("hfft", input, s, dim, norm)


@op
def ihfftn(
    input: Tensor,
    s: Integers | None = None,
    dim: Integers | None = None,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the inverse of `hfftn`.

    >>> rushlight.fft.ihfftn(rushlight.ones(2, 4)).abs()
    tensor([[1., 0., 0.],
            [0., 0., 0.]])
    """
    return along_many("ihfft", input, s, dim, norm)
