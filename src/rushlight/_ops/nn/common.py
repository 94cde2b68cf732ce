"""Checks and conversions that the neural-network ops share."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..._core import layout
from ..._kernel.builder import Value
from ..._kernel.primitives import FLOATS, Primitive
from ..._prims import Tensor, assign, view
from ..checks import check_same_dtype
from ..layouts import finish, is_channels_last

Sizes = int | Sequence[int]  # One number for each spatial dimension, or one for them all.

_MANY_CHANNELS = 8


def per_axis(name: str, value: Sizes, count: int, lowest: int) -> tuple[int, ...]:
    numbers = layout.integers(value)
    if len(numbers) not in (1, count):
        raise RuntimeError(f"{name} is {value}, but it must be one integer or {count} of them")
    if min(numbers) < lowest:
        raise RuntimeError(f"{name} is {value}, but it must be at least {lowest}")
    return numbers if len(numbers) == count else numbers * count


def check_operand_dtypes(input: Tensor, **others: Tensor | None) -> None:
    """Require the input's type of each named operand that is given."""
    dtype = input._spec.dtype
    for name, other in others.items():
        if other is not None:
            check_same_dtype(dtype, other._spec.dtype, name)


def check_spatial(input: Tensor, count: int, error: type[Exception] = RuntimeError) -> None:
    """Require an optional batch, then channels, then `count` spatial dimensions."""
    shape = input._spec.shape
    if len(shape) - count not in (1, 2):
        raise error(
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


def along(vector: Tensor, dim: int, rank: int) -> Tensor:
    """View a vector so that it broadcasts along one dimension of a tensor of this rank."""
    after = rank - 1 - dim
    return view(vector, vector._spec.shape + (1,) * after, vector._spec.strides + (0,) * after)


def runs_along_channels(input: Tensor) -> bool:
    """Say whether a batch has its channels last, and enough of them to fill a kernel's lanes."""
    return is_channels_last(input._spec) and input._spec.shape[1] >= _MANY_CHANNELS


def finish_like(result: Tensor, input: Tensor) -> Tensor:
    return finish(result, input._spec.dtype, is_channels_last(input._spec))


def deliver(result: Tensor, input: Tensor, inplace: bool) -> Tensor:
    """Return a new tensor, or the input after writing that tensor over it."""
    if not inplace:
        return result
    assign(input, result, is_fresh=True)
    return input


def float_primitive(
    *derivatives: Callable[..., Tensor], cost: int
) -> Callable[[Callable[..., Value]], Primitive]:
    """Make a primitive of a function on a kernel's floats."""
    return lambda emit: Primitive(
        emit.__name__.lstrip("_"), emit, kinds=FLOATS, cost=cost, derivatives=derivatives
    )
