"""Checks and conversions that the neural-network ops share."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from ..._core import dtypes, layout
from ..._core.dtypes import DType
from ..._core.layout import Shape, Strides
from ..._core.spec import Spec, spec_of
from ..._graph import Tensor, assign, cast, copy, reduce, view
from ..._kernel import reductions

Sizes = int | Sequence[int]  # One number for each spatial dimension, or one for them all.


def per_axis(name: str, value: Sizes, count: int, lowest: int) -> tuple[int, ...]:
    numbers = layout.integers(value)
    if len(numbers) not in (1, count):
        raise RuntimeError(f"{name} is {value}, but it must be one integer or {count} of them")
    if min(numbers) < lowest:
        raise RuntimeError(f"{name} is {value}, but it must be at least {lowest}")
    return numbers if len(numbers) == count else numbers * count


def check_choice(
    name: str, value: object, choices: Sequence[object], error: type[Exception] = ValueError
) -> None:
    if value not in choices:
        raise error(f"{name} is {value!r}, but it must be one of {', '.join(map(repr, choices))}")


def check_floating(tensor: Tensor) -> DType:
    """Return the type of a tensor that must be a real floating-point one."""
    dtype = tensor._spec.dtype
    if not dtype.is_floating_point:
        raise NotImplementedError(f"{dtype} is not supported; use a floating-point type")
    return dtype


def check_same_dtype(input: Tensor, **others: Tensor | None) -> None:
    for name, other in others.items():
        if other is not None and other._spec.dtype is not input._spec.dtype:
            raise RuntimeError(
                f"the input has type {input._spec.dtype} and the {name} has type "
                f"{other._spec.dtype}, but they must be the same"
            )


def check_spatial(input: Tensor, count: int) -> None:
    """Require an optional batch, then channels, then `count` spatial dimensions."""
    shape = input._spec.shape
    if len(shape) - count not in (1, 2):
        raise RuntimeError(
            f"the input has shape {list(shape)}, but it must be {count + 1}-d, or {count + 2}-d "
            "with a batch"
        )


def check_filled(input: Tensor, count: int) -> None:
    """Require that the last `count` dimensions are not empty."""
    if 0 in input._spec.shape[-count:]:
        raise RuntimeError(
            f"the input has shape {list(input._spec.shape)}, but its last {count} dimensions must "
            "not be empty"
        )


def widen(tensor: Tensor) -> Tensor:
    return cast(tensor, dtypes.widened(tensor._spec.dtype))


def total(tensor: Tensor, dims: Sequence[int], keepdim: bool = False) -> Tensor:
    """Sum a real tensor in its own type, over dimensions that count from the front."""
    return reduce(reductions.SUM, tensor, tuple(dims), keepdim)


def along(vector: Tensor, dim: int, rank: int) -> Tensor:
    """View a vector so that it broadcasts along one dimension of a tensor of this rank."""
    after = rank - 1 - dim
    return view(vector, vector._spec.shape + (1,) * after, vector._spec.strides + (0,) * after)


def is_channels_last(tensor: Tensor) -> bool:
    """Say whether PyTorch takes a batch of images or volumes to have its channels last."""
    shape, strides = tensor._spec.shape, tensor._spec.strides
    if len(shape) not in (4, 5) or not strides[1] or 0 in shape:
        return False
    reach = 0
    for dim in (1, *range(len(shape) - 1, 1, -1), 0):
        if strides[dim] < reach or (dim == 0 and reach == strides[1]):
            return False
        reach = strides[dim] * shape[dim]
    return True


def format_strides(shape: Shape, channels_last: bool) -> Strides | None:
    return layout.channels_last_strides(shape) if channels_last else None


def with_spec(result: Tensor, spec: Spec) -> Tensor:
    return result if result._spec is spec else copy(result, spec)


def finish(result: Tensor, dtype: DType, channels_last: bool = False) -> Tensor:
    """Give a new tensor its final type and memory format."""
    shape = result._spec.shape
    return with_spec(result, spec_of(dtype, shape, format_strides(shape, channels_last)))


def finish_like(result: Tensor, input: Tensor) -> Tensor:
    return finish(result, input._spec.dtype, is_channels_last(input))


def deliver(result: Tensor, input: Tensor, inplace: bool) -> Tensor:
    """Return a new tensor, or the input after writing that tensor over it."""
    if not inplace:
        return result
    assign(input, result, is_fresh=True)
    return input


def blocks(shape: Shape, most: int) -> Iterator[tuple[slice, ...]]:
    """Cut a non-empty shape into even row-major blocks of at most `most` elements, or of one."""
    lengths: list[int] = []
    for size in reversed(shape):
        count = -(-size // max(most, 1))
        lengths.insert(0, -(-size // count))
        most //= size
    cuts = [
        [slice(start, start + length) for start in range(0, size, length)]
        for size, length in zip(shape, lengths, strict=True)
    ]
    return itertools.product(*cuts)
