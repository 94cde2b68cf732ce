"""Unpooling, fractional pooling and pooling by a power."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

from ..._core import dtypes, layout
from ..._dispatch import op
from ..._prims import Tensor, cast, detached, linear_in, positions
from ..checks import check_floating
from ..layouts import finish, is_channels_last
from ..precision import widen
from . import adaptive_pooling, pooling
from .common import Sizes, check_filled, check_operand_dtypes, check_spatial, per_axis
from .layers import check_classes
from .pooling import Maxima

Ratios = float | Sequence[float]


def _unpool(
    count: int, input: Tensor, indices: Tensor, window: tuple[Any, ...], output_size: Sizes | None
) -> Tensor:
    check_spatial(input, count)
    check_filled(input, count + 1)
    if indices.dtype is not dtypes.int64 or indices.shape != input.shape:
        raise RuntimeError(
            f"the indices are {indices.dtype} of shape {list(indices.shape)}, but they must be "
            f"int64 of shape {list(input.shape)}"
        )
    kernel = per_axis("kernel_size", window[0], count, 1)
    strides = kernel if window[1] is None else per_axis("stride", window[1], count, 1)
    margins = per_axis("padding", window[2], count, 0)
    axes = zip(input.shape[-count:], kernel, strides, margins, strict=True)
    sizes = usual = tuple([(size - 1) * step + taps - 2 * pad for size, taps, step, pad in axes])
    if output_size is not None:
        given = layout.integers(output_size)
        sizes = given[2:] if len(given) == count + 2 else given
        pairs = zip(sizes, usual, strides, strict=False)
        if len(sizes) != count or any(abs(new - old) >= step for new, old, step in pairs):
            raise ValueError(
                f"output_size is {list(given)}, but must be less than a stride from {list(usual)}"
            )
    if min(sizes) < 0:
        raise ValueError(f"the output would have sizes {list(sizes)}, but none may be negative")
    check_classes("index", indices, math.prod(sizes), RuntimeError)
    leading = input.shape[:-count]
    flat = input.new_zeros(*leading, math.prod(sizes))
    spread = flat.scatter(-1, indices.flatten(-count), input.flatten(-count)).view(*leading, *sizes)
    return finish(spread, input.dtype, count == 2 and is_channels_last(input._spec))


@op
def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sizes | None = None,
) -> Tensor:
    """Put the maxima that `max_pool1d` found back where they were, with zeros between.

    >>> x = rushlight.tensor([[1.0, 3.0]])
    >>> pooled = rushlight.nn.functional.max_pool1d(x, 2, return_indices=True)
    >>> rushlight.nn.functional.max_unpool1d(*pooled, 2)
    tensor([[0., 3.]])
    """
    return _unpool(1, input, indices, (kernel_size, stride, padding), output_size)


@op
def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sizes | None = None,
) -> Tensor:
    """Put the maxima that `max_pool2d` found back where they were, with zeros between.

    >>> x = rushlight.tensor([[[1.0, 3.0]]])
    >>> pooled = rushlight.nn.functional.max_pool2d(x, (1, 2), return_indices=True)
    >>> rushlight.nn.functional.max_unpool2d(*pooled, (1, 2))
    tensor([[[0., 3.]]])
    """
    return _unpool(2, input, indices, (kernel_size, stride, padding), output_size)


@op
def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sizes | None = None,
) -> Tensor:
    """Put the maxima that `max_pool3d` found back where they were, with zeros between.

    >>> x = rushlight.tensor([[[[1.0, 3.0]]]])
    >>> pooled = rushlight.nn.functional.max_pool3d(x, (1, 1, 2), return_indices=True)
    >>> rushlight.nn.functional.max_unpool3d(*pooled, (1, 1, 2))
    tensor([[[[0., 3.]]]])
    """
    return _unpool(3, input, indices, (kernel_size, stride, padding), output_size)


def _fractional_sizes(
    olds: layout.Shape, sizes: Sizes | None, ratios: Ratios | None
) -> layout.Shape:
    if sizes is not None:
        return per_axis("output_size", sizes, len(olds), 1)
    if ratios is None:
        raise ValueError("give either output_size or output_ratio")
    shares = ratios if isinstance(ratios, Sequence) else [ratios] * len(olds)
    if len(shares) != len(olds):
        raise ValueError(f"output_ratio is {ratios}, but it must be one number or {len(olds)}")
    return tuple([int(old * share) for old, share in zip(olds, shares, strict=True)])


def _fractional_taps(draws: Tensor, old: int, new: int, taps: int) -> Tensor:
    """Return (..., new, taps) positions. The windows are evenly spaced, but for their rounding."""
    step, numbers = (old - taps) / max(new - 1, 1), positions(new)
    starts = ((numbers + draws[..., None]) * step).long() - (draws[..., None] * step).long()
    return starts.clamp(0, old - taps).where(numbers < new - 1, old - taps)[..., None] + positions(
        taps
    )


def _fractional_pool(
    count: int, input: Tensor, kernel_size: Sizes, asked: tuple[Any, Any], draws: Tensor | None
) -> tuple[Tensor, Tensor]:
    check_spatial(input, count)
    check_filled(input, count + 1)
    check_floating(input.dtype)
    leading, olds = input.shape[:-count], input.shape[-count:]
    kernel, news = per_axis("kernel_size", kernel_size, count, 1), _fractional_sizes(olds, *asked)
    if any(new + taps - 1 > old for old, new, taps in zip(olds, news, kernel, strict=True)):
        raise RuntimeError(
            f"{list(news)} windows of size {list(kernel)} do not fit an input of size {list(olds)}"
        )
    batch = leading[0] if len(leading) == 2 else 1
    draws = input.new_empty(batch, leading[-1], count).uniform_() if draws is None else draws
    check_operand_dtypes(input, _random_samples=draws)
    if draws.ndim != 3 or len(draws) < batch or draws.shape[1:] != (leading[-1], count):
        raise RuntimeError(f"_random_samples must have shape {[batch, leading[-1], count]}")
    by_axis = widen(detached(draws))[:batch].reshape(*leading, count).unbind(-1)
    places: Any = 0
    for axis, each in enumerate(by_axis[::-1] if count == 2 else by_axis):  # As PyTorch has them.
        shape = [1] * 2 * count
        shape[axis], shape[count + axis] = news[axis], kernel[axis]
        taps = _fractional_taps(each, olds[axis], news[axis], kernel[axis])
        places = places * olds[axis] + taps.view(*leading, *shape)
    flat, places = input.flatten(-count), places.flatten(-count)
    patches = detached(flat).gather(-1, places.flatten(len(leading))).view(places.shape)
    best = places.gather(-1, patches.argmax(-1, True)).flatten(len(leading))
    return linear_in(flat.gather(-1, best), input).view(*leading, *news), best.view(*leading, *news)


@op
def fractional_max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Maxima:
    """Do `max_pool2d` with strides that vary at random, to a size or to a share of the input's.

    >>> x = rushlight.ones(1, 9, 9)
    >>> rushlight.nn.functional.fractional_max_pool2d(x, 2, output_ratio=0.7).shape
    torch.Size([1, 6, 6])
    """
    found = _fractional_pool(2, input, kernel_size, (output_size, output_ratio), _random_samples)
    return found if return_indices else found[0]


@op
def fractional_max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Maxima:
    """Do `max_pool3d` with strides that vary at random, to a size or to a share of the input's.

    >>> x = rushlight.ones(1, 9, 9, 9)
    >>> rushlight.nn.functional.fractional_max_pool3d(x, 2, output_ratio=0.7).shape
    torch.Size([1, 6, 6, 6])
    """
    found = _fractional_pool(3, input, kernel_size, (output_size, output_ratio), _random_samples)
    return found if return_indices else found[0]


def _power_pool(count: int, input: Tensor, power: float, kernel_size: Sizes, *rest: Any) -> Tensor:
    stride, ceil_mode = rest
    if power == 0:
        raise ValueError("norm_type must not be 0")
    if math.isinf(power):
        sign, maxima = math.copysign(1, power), _MAX_POOLS[count - 1]
        return sign * maxima(sign * input.abs(), kernel_size, stride, ceil_mode=ceil_mode)  # type: ignore[no-any-return]
    means = _AVERAGE_POOLS[count - 1](widen(input) ** power, kernel_size, stride, 0, ceil_mode)
    sums = means * math.prod(per_axis("kernel_size", kernel_size, count, 1))
    roots = sums.masked_fill(sums == 0, 0) ** (1 / power)  # That stops an infinite gradient.
    return cast(roots, input.dtype if input.is_floating_point() else roots.dtype)


_MAX_POOLS = pooling.max_pool1d, pooling.max_pool2d, pooling.max_pool3d
_AVERAGE_POOLS: tuple[Callable[..., Tensor], ...]
_AVERAGE_POOLS = pooling.avg_pool1d, pooling.avg_pool2d, pooling.avg_pool3d


@op
def lp_pool1d(
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """Return the `norm_type`-th root of the sum of those powers in each 1-d window.

    >>> rushlight.nn.functional.lp_pool1d(rushlight.tensor([[3.0, 4.0]]), 2, 2)
    tensor([[5.]])
    """
    return _power_pool(1, input, norm_type, kernel_size, stride, ceil_mode)


@op
def lp_pool2d(
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """Return the `norm_type`-th root of the sum of those powers in each 2-d window.

    >>> rushlight.nn.functional.lp_pool2d(rushlight.tensor([[[3.0, 4.0]]]), 2, (1, 2))
    tensor([[[5.]]])
    """
    return _power_pool(2, input, norm_type, kernel_size, stride, ceil_mode)


@op
def lp_pool3d(
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """Return the `norm_type`-th root of the sum of those powers in each 3-d window.

    >>> rushlight.nn.functional.lp_pool3d(rushlight.tensor([[[[3.0, 4.0]]]]), 2, (1, 1, 2))
    tensor([[[[5.]]]])
    """
    return _power_pool(3, input, norm_type, kernel_size, stride, ceil_mode)


def _with_indices(pool: Callable[..., Maxima]) -> Callable[..., tuple[Tensor, Tensor]]:
    def function(*args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        given = inspect.signature(pool).bind(*args, **kwargs).arguments
        return pool(**given | {"return_indices": True})  # type: ignore[no-any-return]

    function.__name__ = function.__qualname__ = f"{pool.__name__}_with_indices"
    function.__doc__ = f"""Do `{pool.__name__}`, and always return the indices too.

    >>> rushlight.nn.functional.max_pool1d_with_indices(rushlight.tensor([[1.0, 3.0]]), 2)
    (tensor([[3.]]), tensor([[1]]))
    """
    return function


max_pool1d_with_indices = _with_indices(pooling.max_pool1d)
max_pool2d_with_indices = _with_indices(pooling.max_pool2d)
max_pool3d_with_indices = _with_indices(pooling.max_pool3d)
adaptive_max_pool1d_with_indices = _with_indices(adaptive_pooling.adaptive_max_pool1d)
adaptive_max_pool2d_with_indices = _with_indices(adaptive_pooling.adaptive_max_pool2d)
adaptive_max_pool3d_with_indices = _with_indices(adaptive_pooling.adaptive_max_pool3d)
fractional_max_pool2d_with_indices = _with_indices(fractional_max_pool2d)
fractional_max_pool3d_with_indices = _with_indices(fractional_max_pool3d)
