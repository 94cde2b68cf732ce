"""What the normalisation layers share. Their derivative needs just the input and its statistics."""

from __future__ import annotations

import math

from ..._core import layout
from ..._core.spec import Spec
from ..._prims import Tensor, composite, is_followed
from ..precision import widen
from ..reductions.moments import centre
from ..totals import average, reduced_count, total

Dims = tuple[int, ...]


def _centred(input: Tensor, mean: Tensor | None) -> Tensor:
    return widen(input) if mean is None else widen(input) - mean


def row_moments(input: Tensor, dims: Dims, is_centred: bool = True) -> tuple[Tensor | None, Tensor]:
    """Return the mean and the biased variance, or else None and the mean square."""
    mean = centre(input, dims) if is_centred else None
    deviations = _centred(input, mean)
    return mean, average(deviations * deviations, dims, True)


def affine(wide: Tensor, weight: Tensor | None, bias: Tensor | None = None) -> Tensor:
    wide = wide if weight is None else wide * weight
    return wide if bias is None else wide + bias


@composite
def standardized(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor | None,
    scale: Tensor,
    *,
    dims: Dims,
    eps: float,
) -> Tensor:
    """Return `(input - mean) * scale * weight + bias`, in a wide type.

    `scale` is `(variance + eps).rsqrt()`. The statistics are the input's own, but `detached`.
    """
    shape = () if weight is None else layout.broadcast_shapes(scale._spec.shape, weight._spec.shape)
    if math.prod(shape) < input._spec.numel:
        return affine(_centred(input, mean), affine(scale, weight), bias)
    return affine(_centred(input, mean) * scale, weight, bias)


def _summed(tensor: Tensor, dims: Dims) -> Tensor:
    return total(tensor, dims, True) if dims else tensor


@standardized.derivative("input", "weight", "bias")
def _of_standardized(
    grad: Tensor,
    input: Tensor,
    weight: Tensor | None,
    bias_spec: Spec | None,
    mean: Tensor | None,
    scale: Tensor,
    dims: Dims,
    eps: float,
    needs: tuple[bool, ...],
) -> tuple[Tensor | None, Tensor, Tensor | None]:
    if is_followed(input):
        mean, variance = row_moments(input, dims, mean is not None)
        scale = (variance + eps).rsqrt()
    units, scale = (_centred(input, mean) * scale).conj(), scale.conj()
    # Where the parameters do not vary, one sum serves both their gradients and the input's.
    parameter = bias_spec if weight is None else weight._spec
    sizes = (1,) * input.ndim + (() if parameter is None else parameter.shape)
    inner = tuple([dim for dim in dims if sizes[dim - input.ndim] == 1])
    of_weight, of_bias = (
        _summed(grad * units, inner),
        None if mean is None else _summed(grad, inner),
    )
    if not needs[0]:
        return None, of_weight, of_bias
    weight, outer = (
        None if weight is None else weight.conj(),
        tuple([d for d in dims if d not in inner]),
    )

    def mean_of(sums: Tensor) -> Tensor:
        return _summed(affine(sums, weight), outer) / reduced_count(input, dims)

    free = affine(grad, weight) - units * mean_of(of_weight)
    return (free if of_bias is None else free - mean_of(of_bias)) * scale, of_weight, of_bias
