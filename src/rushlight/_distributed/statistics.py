"""Batch normalisation over the batches of all the ranks."""

from __future__ import annotations

from .._core import dtypes
from .._ops.shaping import stack
from .._tensor import Tensor
from .differentiable import all_stacked
from .groups import Group


def batch_norm_across(
    input: Tensor,
    running: tuple[Tensor | None, Tensor | None],
    weight: Tensor | None,
    bias: Tensor | None,
    momentum: float,
    eps: float,
    group: Group,
) -> Tensor:
    """The batches may differ in size, or be empty. One exchange goes each way."""
    wide = input.to(dtypes.widened(input.dtype))
    dims, per_channel = (0, *range(2, input.ndim)), (-1, *[1] * (input.ndim - 2))
    own_count = input.numel() // input.shape[1]
    own_mean = wide.sum(dims) / max(own_count, 1)
    own_squares = (wide - own_mean.view(per_channel)).square().sum(dims)
    own = stack([own_mean.new_full(own_mean.shape, own_count), own_mean, own_squares])
    counts, means, squares = all_stacked(own, group).unbind(1)
    counts = counts.detach()
    count = int(counts[:, 0].sum())
    if count == 1:
        raise ValueError(
            "Expected more than 1 value per channel, over all the ranks, when training"
        )
    mean = (counts * means).sum(0) / max(count, 1)
    spread = (squares + counts * (means - mean).square()).sum(0)
    for statistic, latest in zip(running, (mean, spread / (count - 1)), strict=True):
        if statistic is not None and count:
            statistic.lerp_(latest.detach().to(statistic.dtype), momentum)
    scale = (spread / max(count, 1) + eps).rsqrt()
    scale = scale if weight is None else scale * weight
    result = (wide - mean.view(per_channel)) * scale.view(per_channel)
    return (result if bias is None else result + bias.view(per_channel)).to(input.dtype)
