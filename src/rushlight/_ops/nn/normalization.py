"""Normalisation layers."""

from __future__ import annotations

import numpy as np

from ..._core import dtypes, layout
from ..._dispatch import op
from ..._prims import (
    Tensor,
    apart,
    assign,
    cast,
    clone,
    detached,
    make_ready,
)
from ..checks import check_floating
from ..layouts import finish
from ..precision import widen
from ..reductions.moments import centre, moments
from ..totals import reduced_count
from .common import Sizes, along, finish_like, runs_along_channels
from .padding import pad
from .standardizing import Dims, affine, row_moments, standardized


def _by_rows(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    dims: Dims,
    eps: float,
    is_centred: bool = True,
) -> Tensor:
    mean, variance = row_moments(detached(input), dims, is_centred)
    return standardized(input, weight, bias, mean, (variance + eps).rsqrt(), dims=dims, eps=eps)


def _check_parameters(input: Tensor, shape: layout.Shape, **parameters: Tensor | None) -> None:
    dtype = input._spec.dtype
    for name, parameter in parameters.items():
        if parameter is None:
            continue
        own = parameter._spec
        if own.shape != shape:
            raise RuntimeError(f"{name} has shape {list(own.shape)}, but it must be {list(shape)}")
        if own.dtype is not dtype and not (dtype._is_half and own.dtype is dtypes.float32):
            raise RuntimeError(f"{name} has type {own.dtype}, but the input has type {dtype}")


def _trailing_dims(input: Tensor, normalized_shape: layout.Shape) -> tuple[int, ...]:
    shape = input._spec.shape
    if not normalized_shape or shape[-len(normalized_shape) :] != normalized_shape:
        raise RuntimeError(
            f"normalized_shape is {list(normalized_shape)}, but it must be one or more of the last "
            f"sizes of the input's shape {list(shape)}"
        )
    return tuple(range(len(shape) - len(normalized_shape), len(shape)))


def _channel_count(input: Tensor, error: type[Exception] = RuntimeError) -> int:
    check_floating(input._spec.dtype)
    if input.ndim < 2:
        raise error(f"the input has shape {list(input.shape)}, but it needs a batch and channels")
    return input._spec.shape[1]


def _per_channel(vector: Tensor | None, input: Tensor) -> Tensor | None:
    return None if vector is None else along(vector, 1, input.ndim)


@op
def layer_norm(
    input: Tensor,
    normalized_shape: Sizes,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give the last dimensions a mean of 0 and a variance of 1, then scale and shift them.

    >>> rushlight.nn.functional.layer_norm(rushlight.tensor([[1.0, 2.0, 3.0]]), (3,))
    tensor([[-1.2247,  0.0000,  1.2247]])
    """
    dtype, shape = check_floating(input._spec.dtype), layout.integers(normalized_shape)
    dims = _trailing_dims(input, shape)
    _check_parameters(input, shape, weight=weight, bias=bias)
    return finish(_by_rows(input, weight, bias, dims, eps), dtype)


@op
def rms_norm(
    input: Tensor, normalized_shape: Sizes, weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """Divide the last dimensions by their root mean square, then scale them.

    >>> rushlight.nn.functional.rms_norm(rushlight.tensor([[3.0, 4.0]]), (2,))
    tensor([[0.8485, 1.1314]])
    """
    dtype, shape = input._spec.dtype, layout.integers(normalized_shape)
    if not dtype.is_complex:
        check_floating(dtype)
    dims = _trailing_dims(input, shape)
    if weight is not None:
        _check_parameters(weight, shape, weight=weight)
    eps = float(np.finfo(dtypes.widened(dtype)._numpy).eps) if eps is None else eps
    return finish_like(_by_rows(input, weight, None, dims, eps, is_centred=False), input)


def _group_means(input: Tensor, groups: int) -> Tensor:
    """Give each channel its group's mean. Whole channels go first, as they lie in memory."""
    channel_means = centre(input, tuple(range(2, input.ndim)))
    make_ready(channel_means)
    grouped = channel_means.view(len(input), groups, -1)
    means = centre(grouped, (2,)).expand_as(grouped).reshape(channel_means.shape)
    make_ready(means)
    return means


@op
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each sample's groups of channels, then scale and shift each channel.

    >>> rushlight.nn.functional.group_norm(rushlight.tensor([[1.0, 3.0, 20.0, 10.0]]), 2)
    tensor([[-1.0000,  1.0000,  1.0000, -1.0000]])
    """
    channels, shape = _channel_count(input), input._spec.shape
    if num_groups < 1 or channels % num_groups:
        raise RuntimeError(f"num_groups is {num_groups}, but it must divide {channels} channels")
    _check_parameters(input, (channels,), weight=weight, bias=bias)
    split = num_groups, channels // num_groups
    grouped, dims = input.unflatten(1, split), tuple(range(2, input.ndim + 1))
    weight, bias = (
        None if each is None else along(each, 1, input.ndim).unflatten(0, split)
        for each in (weight, bias)
    )
    if runs_along_channels(input):
        mean = _group_means(values := detached(input), num_groups)
        deviations = widen(values) - mean
        scale = (_group_means(deviations * deviations, num_groups) + eps).rsqrt()
        statistics = mean.unflatten(1, split), scale.unflatten(1, split)
        result = standardized(grouped, weight, bias, *statistics, dims=dims, eps=eps)
    else:
        result = _by_rows(grouped, weight, bias, dims, eps)
    return finish_like(result.reshape(shape), input)


def _normalize_channels(
    input: Tensor,
    running: tuple[Tensor | None, Tensor | None],
    weight: Tensor | None,
    bias: Tensor | None,
    dims: tuple[int, ...] | None,
    momentum: float,
    eps: float,
) -> Tensor:
    """Normalise by the statistics over `dims` and update the running ones, or else by those."""
    shape, (running_mean, running_var) = (_channel_count(input),), running
    _check_parameters(
        input, shape, running_mean=running_mean, running_var=running_var, weight=weight, bias=bias
    )
    if (running_mean is None) != (running_var is None):
        raise ValueError("running_mean and running_var must be given together or not at all")
    weight, bias = _per_channel(weight, input), _per_channel(bias, input)
    if dims is None:
        if running_mean is None or running_var is None:
            raise RuntimeError("running_mean and running_var are needed outside training")
        scale = (along(widen(running_var), 1, input.ndim) + eps).rsqrt()
        return affine(
            widen(input) - along(running_mean, 1, input.ndim), affine(scale, weight), bias
        )
    if (count := reduced_count(input, dims)) == 1:
        raise ValueError(
            f"the input has shape {list(input.shape)}, but training needs more than one value "
            "for each channel"
        )
    values, wide = detached(input), dtypes.widened(input._spec.dtype)
    # Over a batch, PyTorch can have the range of float64.
    mean, variance = moments(values, dims, 0) if 0 in dims else row_moments(values, dims)
    assert mean is not None
    if running_mean is not None and running_var is not None and input._spec.numel:
        for old, new in (running_mean, mean), (running_var, variance * (count / (count - 1))):
            old = detached(old)
            assign(old, widen(old) * (1 - momentum) + new.mean(0).view(shape) * momentum)
    statistics = cast(mean, wide), cast((variance + eps).rsqrt(), wide)
    return standardized(input, weight, bias, *statistics, dims=dims, eps=eps)


@op(updates="running_mean running_var")
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel by the running statistics, or in training by the batch's own.

    Training also moves the running statistics towards the batch's, by the fraction `momentum`.

    >>> mean, variance = rushlight.tensor([1.0]), rushlight.tensor([4.0])
    >>> rushlight.nn.functional.batch_norm(rushlight.tensor([[5.0]]), mean, variance)
    tensor([[2.0000]])
    """
    if eps < 0 or (training and eps == 0):
        raise ValueError(f"eps is {eps}, but it must be positive, or zero outside training")
    if not input._spec.numel:
        return clone(input)
    _channel_count(input, IndexError if training else RuntimeError)  # As PyTorch has it.
    dims = (0, *range(2, input.ndim)) if training else None
    running = running_mean, running_var
    result = _normalize_channels(input, running, weight, bias, dims, momentum, eps)
    return finish_like(result, input)


@op(updates="running_mean running_var")
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of each sample, then scale and shift it.

    >>> rushlight.nn.functional.instance_norm(rushlight.tensor([[[1.0, 5.0]]]))
    tensor([[[-1.0000,  1.0000]]])
    """
    _channel_count(input, ValueError if use_input_stats else RuntimeError)  # As PyTorch has it.
    dims = tuple(range(2, input.ndim)) if use_input_stats else None
    running = running_mean, running_var
    weight = None if weight is None else apart(weight)  # PyTorch saves a copy for each sample.
    result = _normalize_channels(input, running, weight, bias, dims, momentum, eps)
    return finish(result, input._spec.dtype)


@op
def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """Divide by `(k + alpha * m) ** beta`, where `m` is the mean square over `size` channels.

    >>> rushlight.nn.functional.local_response_norm(rushlight.full((1, 1, 1), 2.0), 1, 1, 1)
    tensor([[[0.4000]]])
    """
    if input.ndim < 3:
        raise ValueError(f"the input has shape {list(input.shape)}, but it must be at least 3-d")
    if size < 1:
        raise RuntimeError(f"size is {size}, but it must be at least 1")
    if not input._spec.numel:
        return input
    dtype, wide = check_floating(input._spec.dtype), widen(input)
    squares = pad(wide * wide, [0, 0] * (input.ndim - 2) + [size // 2, (size - 1) // 2])
    return cast(wide / (squares.unfold(1, size, 1).mean(-1) * alpha + k) ** beta, dtype)


@op
def normalize(
    input: Tensor,
    p: float = 2.0,
    dim: Sizes = 1,
    eps: float = 1e-12,
    out: Tensor | None = None,
) -> Tensor:
    """Divide by the `p`-norm along a dimension, or by `eps` if that is larger.

    >>> rushlight.nn.functional.normalize(rushlight.tensor([[3.0, 4.0]]))
    tensor([[0.6000, 0.8000]])
    """
    if out is not None:  # It came by position, and `op` fills only a keyword.
        return normalize(input, p, dim, eps, out=out)
    return input / input.norm(p, dim, True).clamp(min=eps)
