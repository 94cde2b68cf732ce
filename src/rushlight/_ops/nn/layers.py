"""Linear maps and look-up tables."""

from __future__ import annotations

from ..._core import dtypes
from ..._dispatch import op, overridable
from ..._history.edges import count_write
from ..._prims import (
    Tensor,
    broadcast,
    cast,
    composite,
    contiguous,
    detached,
    is_followed,
    positions,
    untraceable,
    view_with,
)
from ..._prims.ranges import Range, check_range
from ..indexing.keys import index_type
from ..linalg.multiply import product
from ..precision import widen
from ..sparse.lookups import wants_sparse_gradient, with_sparse_gradient
from .common import check_operand_dtypes


def check_classes(
    name: str, indices: Tensor, count: int, error: type[Exception], among: Tensor | None = None
) -> None:
    complaint = f"{name} {{}} is out of range; it must be at least 0 and less than {count}"
    check_range(widen(indices), Range(0, count - 1, error, complaint), among)


def check_features(input: Tensor, weight: Tensor) -> None:
    shape, weights = input._spec.shape, weight._spec.shape
    if not shape or len(weights) not in (1, 2) or shape[-1] != weights[-1]:
        raise RuntimeError(
            f"the input has shape {list(shape)} and the weight {list(weights)}, but they must be "
            "(..., features) and either (outputs, features) or (features,)"
        )


@op
def linear(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return `input @ weight.T + bias`.

    >>> weight = rushlight.tensor([[1.0, 1.0], [1.0, -1.0]])
    >>> rushlight.nn.functional.linear(rushlight.tensor([3.0, 2.0]), weight)
    tensor([5., 1.])
    """
    check_operand_dtypes(input, weight=weight, bias=bias)
    check_features(input, weight)
    is_wide = bias is not None and weight.ndim == 2 and bias.ndim < 2  # Halves then round once.
    return cast(with_bias(product(input, weight.t(), is_wide=is_wide), bias), input._spec.dtype)


def with_bias(result: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None:
        return result
    return contiguous(result + broadcast(bias, result._spec.shape))


def check_padding_index(padding_idx: int | None, count: int) -> None:
    if padding_idx and not -count <= padding_idx < count:
        raise AssertionError(f"padding_idx is {padding_idx}, but the weight has {count} rows")


def _shorten_rows(weight: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> None:
    """This has no history, but a backward pass that needs the old rows must learn of it."""
    untraceable()
    table = detached(weight)
    rows = table.index_select(0, indices)
    norms = rows.norm(norm_type, 1, True)
    shortened = widen(rows) * (max_norm / (widen(norms) + 1e-7))
    table[indices] = cast(shortened, rows.dtype).where(norms > max_norm, rows)
    count_write(weight)


def _shares(indices: Tensor, count: int, padding_idx: int | None, by_frequency: bool) -> Tensor:
    """Return among how many look-ups each one shares its gradient, or 0 if it has none."""
    shares = indices.new_ones(indices.shape)
    if by_frequency:
        shares = indices.new_zeros(count).index_add(0, indices, shares).index_select(0, indices)
    return shares if padding_idx is None else shares.masked_fill(indices == padding_idx % count, 0)


@composite
def _with_shares(rows: Tensor, shares: Tensor) -> Tensor:
    return view_with(rows, rows._spec)


@_with_shares.derivative("rows")
def _of_shares(grad: Tensor, shares: Tensor) -> Tensor:
    return (widen(grad) / shares.clamp(min=1)[:, None]).where(shares[:, None] > 0, 0)


@overridable
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """Look up a row of `weight` for each index.

    With `max_norm`, the chosen rows that are longer than that are first shortened in `weight`.
    Row `padding_idx` gets no gradient. With `sparse`, the gradient is a COO tensor of the rows.

    >>> rushlight.nn.functional.embedding(rushlight.tensor([1]), rushlight.eye(2))
    tensor([[0., 1.]])
    """
    if not (sparse and wants_sparse_gradient(weight)):
        return _embedding(input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq)
    if scale_grad_by_freq:
        raise RuntimeError("embedding: scale_grad_by_freq is not supported with sparse gradients")
    rows = _embedding(input, weight.detach(), padding_idx, max_norm, norm_type, False)
    return with_sparse_gradient(rows, weight, input, padding_idx)


@op(updates="weight", name="embedding")
def _embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None,
    max_norm: float | None,
    norm_type: float,
    scale_grad_by_freq: bool,
) -> Tensor:
    if weight.ndim != 2:
        raise RuntimeError(f"the weight has shape {list(weight.shape)}, but it must be 2-d")
    if index_type(input) not in (dtypes.int64, dtypes.int32):
        raise RuntimeError(f"the indices have type {input.dtype}, but must be int64 or int32")
    count, width = weight._spec.shape
    check_padding_index(padding_idx, count)
    indices = input.reshape(-1)
    if max_norm is not None:
        _shorten_rows(weight, indices, max_norm, norm_type)
    rows = weight.index_select(0, indices)
    if (
        is_followed(rows)
        and indices._spec.numel
        and (padding_idx is not None or scale_grad_by_freq)
    ):
        rows = _with_shares(rows, _shares(indices, count, padding_idx, scale_grad_by_freq))
    return rows.view(*input._spec.shape, width)


@op
def one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    """Add a last dimension that is 1 at each index and 0 elsewhere. By default it just fits.

    >>> rushlight.nn.functional.one_hot(rushlight.tensor([2, 0]))
    tensor([[0, 0, 1],
            [1, 0, 0]])
    """
    if index_type(input) is not dtypes.int64:
        raise RuntimeError(f"the indices have type {input.dtype}, but they must be int64")
    if num_classes < 1 and not input._spec.numel:
        raise RuntimeError("the input is empty, so num_classes must be given, and be positive")
    return _marked(input, int(input.max()) + 1 if num_classes == -1 else num_classes)


@op
def _marked(input: Tensor, count: int) -> Tensor:
    """As an op of its own, this is traced even where the count depends on the data."""
    check_classes("class", input, count, RuntimeError)
    return cast(
        cast(input, dtypes.int64).contiguous().unsqueeze(-1) == positions(count), dtypes.int64
    )
