"""Fourier transforms on the CPU: by kernels, or by SciPy for long or awkward lengths."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..._backends.cpu import launch
from ..._core.settings import settings
from ..._core.spec import Spec
from ..._kernel import fourier_lanes
from ..._kernel.fourier import plan_fourier, prime_factors
from ..._prims import Tensor, cast, contiguous, signal
from ..._prims.host import read
from ..._prims.routines import Composite, Runner
from ..._prims.signal import FROM_REAL, TO_REAL, Kind
from .arrays import adopted, library_call
from .runners import KernelRunner

Dims = tuple[int, ...]

_MOST_SHORT = 6 << 10  # Multiplications. They take about as long as calling SciPy does.
_FEWEST_LONG = 1 << 20  # Elements. From here on, Ctrl-C should not have to wait.
_INVERSES = ("ifft", "irfft", "ihfft")


def fourier(input: Spec, *, kind: Kind, dims: Dims, length: int, norm: str, result: Spec) -> Runner:
    lengths, points = (
        [*[input.shape[dim] for dim in dims[:-1]], length],
        max(input.numel, result.numel),
    )
    is_short = points <= _MOST_SHORT and points * _terms(lengths) <= _MOST_SHORT
    smaller, has_real_side = result if kind in FROM_REAL else input, input.dtype is not result.dtype
    if not is_short and not all(
        fourier_lanes.suits(launch.target(), smaller, dim, size, has_real_side or kind in TO_REAL)
        for dim, size in zip(dims, lengths, strict=True)
    ):
        return _by_scipy(input, kind, dims, lengths, norm, result)
    is_whole = input.dtype.is_complex or kind not in TO_REAL
    if len(dims) > 1 or not (input.is_contiguous and is_whole):
        return Composite(_dimension_by_dimension, kind, dims, lengths, norm)
    is_inverse = kind in _INVERSES
    power = 1 if norm == "ortho" else 2 * (is_inverse == (norm == "backward"))
    plan = plan_fourier if is_short else partial(fourier_lanes.plan_in_lanes, launch.target())
    routine = plan(input, result, dims[0], length, is_inverse, length**power)
    return KernelRunner("fourier", routine, (input,), result)


def _terms(lengths: list[int]) -> int:
    """Return how many multiplications the kernel takes for each point."""
    return sum([factor - 1 for length in lengths for factor in prime_factors(length)])


def _dimension_by_dimension(
    kind: Kind, dims: Dims, lengths: list[int], norm: str, input: Tensor
) -> Tensor:
    others = "ifft" if kind in _INVERSES else "fft"
    passes = list(zip([others] * (len(dims) - 1) + [kind], dims, lengths, strict=True))
    if kind in TO_REAL:
        input = cast(input, input._spec.dtype.to_complex())
    for own, dim, length in reversed(passes) if kind in FROM_REAL else passes:
        input = signal.fourier(contiguous(input), kind=own, dims=(dim,), length=length, norm=norm)
    return input


def _by_scipy(
    input: Spec, kind: Kind, dims: Dims, lengths: list[int], norm: str, result: Spec
) -> Runner:
    import scipy.fft

    is_single, is_long = len(dims) == 1, result.numel >= _FEWEST_LONG
    function = getattr(scipy.fft, kind if is_single else f"{kind}n")  # The first costs less.
    arguments = (*lengths, *dims, norm) if is_single else (lengths, dims, norm)
    # The terms of a real input that are their own mirror images get PyTorch's imaginary zero, which
    # decides `angle`.
    is_conjugated = is_single and kind in ("ifft", "ihfft")
    has_real_terms = not input.dtype.is_complex and (is_conjugated or kind in ("fft", "ifft"))
    real_terms = [slice(None)] * len(input.shape)
    for dim, size in zip(dims, lengths, strict=True):
        real_terms[dim] = slice(0, None, size if size % 2 else size // 2)

    def transform(tensor: Tensor) -> Tensor:
        call = partial(function, read(tensor), *arguments, workers=settings.threads)
        array = np.ascontiguousarray(library_call(call, [tensor], is_long))
        if has_real_terms:
            terms = array.imag[tuple(real_terms)]
            terms[terms == 0] = -0.0 if is_conjugated else 0.0
        return adopted(array, result)

    return transform
