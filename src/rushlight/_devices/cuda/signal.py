"""Fourier transforms with cuFFT."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ..._backends.cuda.queues import default_queue
from ..._core import gpus
from ..._core.spec import Spec, spec_of
from ..._kernel.primitives import NEG, WHERE
from ..._prims import Tensor, apply, device_of, from_array, join_parts, parts
from ..._prims.routines import Runner
from ..._prims.signal import Kind
from .library_calls import with_array

Dims = tuple[int, ...]

_OPPOSITE_NORMS = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


def fourier(input: Spec, *, kind: Kind, dims: Dims, length: int, norm: str, result: Spec) -> Runner:
    return partial(_transform, kind, dims, length, norm)


def _transform(kind: Kind, dims: Dims, length: int, norm: str, input: Tensor) -> Tensor:
    # The Hermitian transforms are conjugates of the opposite ones.
    if kind == "hfft":
        return _to_real(_conjugate(input), dims, length, _OPPOSITE_NORMS[norm])
    if kind == "ihfft":
        return _conjugate(_from_real(input, dims, length, _OPPOSITE_NORMS[norm]))
    if kind in ("fft", "ifft"):
        return _along_all(f"{kind}n", input, dims, norm)
    return (_from_real if kind == "rfft" else _to_real)(input, dims, length, norm)


def _conjugate(input: Tensor) -> Tensor:
    spec = input._spec
    if not spec.dtype.is_complex:
        return input
    real, imaginary = parts(input)
    return join_parts(real, apply(NEG, imaginary), spec_of(spec.dtype, spec.shape))


def _call(name: str, input: Tensor, *arguments: Any) -> Tensor:
    """Transform on the default stream, since CuPy gives every stream the same plans and scratch."""
    function, queue = getattr(gpus.module("cupy.fft"), name), default_queue(device_of(input))
    return with_array(lambda array: [function(array, *arguments)], input, queue)[0]


def _along_all(name: str, input: Tensor, dims: Dims, norm: str) -> Tensor:
    lengths = [input._spec.shape[dim] for dim in dims]
    return _call(name, input, lengths, list(dims), norm) if dims else input


def _from_real(input: Tensor, dims: Dims, length: int, norm: str) -> Tensor:
    return _along_all("fftn", _call("rfft", input, length, dims[-1], norm), dims[:-1], norm)


def _to_real(half: Tensor, dims: Dims, length: int, norm: str) -> Tensor:
    """Drop the imaginary parts that no real signal has: cuFFT's result for them is undefined."""
    half = _along_all("ifftn", half, dims[:-1], norm)
    if (spec := half._spec).dtype.is_complex:
        size, *later = spec.shape[dims[-1] :]
        is_real = np.zeros((size, *[1] * len(later)), bool)
        is_real[0], is_real[-1] = True, size == 1 or length % 2 == 0
        real, imaginary = parts(half)
        imaginary = apply(WHERE, from_array(is_real), 0, imaginary)
        half = join_parts(real, imaginary, spec_of(spec.dtype, spec.shape))
    return _call("irfft", half, length, dims[-1], norm)
