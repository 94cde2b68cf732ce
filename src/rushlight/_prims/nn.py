"""The prims of the layers that are more than a fused chain: convolution, attention, recurrence."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from .._core.dtypes import widened
from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._kernel.cells import CELLS
from .._lazy.base import Tensor
from .batches import expanded, take_batches
from .elementwise import cast
from .memory import is_quantized
from .routines import routine

FEW_FILTERS = 4  # In a group. So few do not repay copying the windows into columns.


class Window(NamedTuple):
    """How a window slides along one dimension, which is padded `before` and `after`."""

    taps: int
    stride: int
    dilation: int
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def places(self, size: int) -> int:
        """Return in how many places the window fits."""
        return (self.before + size + self.after - self.span) // self.stride + 1

    def reach(self, places: int) -> int:
        """Return how much of the padded dimension the window covers from this many places."""
        return (places - 1) * self.stride + self.span


Windows = tuple[Window, ...]


def patches_of(padded: Spec, windows: Sequence[Window], places: Shape) -> Spec:
    """Return the view of (..., *sizes) as (..., *taps, *places)."""
    shape, strides, count = padded.shape, padded.strides, len(windows)
    taps, steps, dilations, _, _ = zip(*windows, strict=True)
    scaled = map(operator.mul, strides[-count:] * 2, dilations + steps)
    return spec_of(padded.dtype, shape[:-count] + taps + places, (*strides[:-count], *scaled))


@routine("nn")
def convolution(
    input: Spec, weight: Spec, *, windows: Windows, groups: int, is_quantized: bool
) -> Spec:
    """Pad a batch and correlate it with filters, in one real type.

    `is_quantized` says whether the weight is. This and its adjoints take what `as_factor` gives,
    and leave sums of halves in float32.
    """
    places = map(Window.places, windows, input.shape[2:])
    return spec_of(widened(input.dtype), (input.shape[0], weight.shape[0], *places))


@routine("nn")
def transposed_convolution(
    input: Spec, weight: Spec, *, windows: Windows, groups: int, sizes: Shape
) -> Spec:
    """Do the adjoint of `convolution` for a batch of these sizes."""
    return spec_of(widened(input.dtype), (input.shape[0], weight.shape[1] * groups, *sizes))


@routine("nn")
def matched_filters(input: Spec, output: Spec, *, windows: Windows, groups: int) -> Spec:
    """Do the adjoint of `convolution` for its filters: add up the windows times their outputs."""
    taps = [window.taps for window in windows]
    return spec_of(widened(input.dtype), (output.shape[1], input.shape[1] // groups, *taps))


# These three prims are the derivatives of one sum, in which each of their tensors is a factor.
# A gradient is in float32 where the other factor is of a half type, and is rounded to that.


def _alike(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    dtype = first._spec.dtype if first._spec.dtype._is_half else second._spec.dtype
    return cast(first, dtype), cast(second, dtype)


def convolved(input: Tensor, weight: Tensor, windows: Windows, groups: int) -> Tensor:
    options = {"windows": windows, "groups": groups, "is_quantized": is_quantized(weight)}
    return convolution(*_alike(input, weight), **options)  # type: ignore[no-any-return]


def _spread(output: Tensor, weight: Tensor, like: Spec, windows: Windows, groups: int) -> Tensor:
    options = {"windows": windows, "groups": groups, "sizes": like.shape[2:]}
    return transposed_convolution(*_alike(output, weight), **options)  # type: ignore[no-any-return]


convolution.derivative("input")(
    lambda grad, weight, input_spec, windows, groups: _spread(
        grad, weight, input_spec, windows, groups
    )
)
convolution.derivative("weight")(
    lambda grad, input, windows, groups: matched_filters(
        *_alike(input, grad), windows=windows, groups=groups
    )
)
transposed_convolution.derivative("input")(
    lambda grad, weight, windows, groups: convolved(grad, weight, windows, groups)
)
transposed_convolution.derivative("weight")(
    lambda grad, input, windows, groups: matched_filters(
        *_alike(grad, input), windows=windows, groups=groups
    )
)
matched_filters.derivative("input")(
    lambda grad, output, input_spec, windows, groups: _spread(
        output, grad, input_spec, windows, groups
    )
)
matched_filters.derivative("output")(
    lambda grad, input, windows, groups: convolved(input, grad, windows, groups)
)


@routine("nn")
def fold(patches: Spec, *, windows: Windows, sizes: Shape) -> Spec:
    """Do the adjoint of padding images of these sizes and then viewing their `patches_of`."""
    return spec_of(patches.dtype, patches.shape[: -2 * len(windows)] + sizes)


@routine("nn")
def attention(
    query: Spec, key: Spec, value: Spec, mask: Spec | None, *, is_causal: bool, scale: float
) -> Spec:
    """Do `scaled_dot_product_attention` on operands of one rank, which `as_factor` gave.

    The query has the whole batch. The others have size 1 wherever they broadcast.
    """
    return spec_of(query.dtype, (*query.shape[:-1], value.shape[-1]))


@routine("nn")
def recurrence(
    weight: Spec, bias: Spec | None, projected: Spec, *state: Spec, mode: str, **order: int
) -> tuple[Spec, ...]:
    """Take a recurrent cell some `steps` in a `direction`, in float32 or float64.

    The steps' projected inputs are one above the other. Return likewise the projected hidden
    vectors before each step, and each member of the state after it.
    """
    members = spec_of(projected.dtype, (projected.shape[0], weight.shape[1]))
    return spec_of(projected.dtype, projected.shape), *[members] * len(state)


@routine("nn")
def unwound(
    weight: Spec,
    projected: Spec,
    recalled: Spec,
    *members: Spec,
    mode: str,
    steps: int,
    **order: int,
) -> tuple[Spec, ...]:
    """Go back through `recurrence`, given the state before and after each step, and its gradients.

    Return those of the first state and the projected inputs, and of the projected hidden vectors if
    they differ.
    """
    cell, gates = CELLS[mode], spec_of(projected.dtype, projected.shape)
    first = spec_of(projected.dtype, (projected.shape[0] // steps, weight.shape[1]))
    return *[first] * cell.members, *[gates] * (2 - cell.is_additive)


def _convolve_batches(
    prim: Any, batch: Shape, input: Tensor, weight: Tensor, *, groups: int, **options: Any
) -> Tensor:
    """A level at which the filters differ makes more groups, and any other a larger batch."""
    count, shape = len(batch), input._spec.shape
    varying = [dim for dim in range(count) if weight._spec.shape[dim] > 1]
    order = [*[dim for dim in range(count + 1) if dim not in varying], *varying]
    sizes, outer = [(*batch, shape[count])[dim] for dim in order], len(order) - len(varying)
    # If only the filters differ, they can all read the one input.
    is_shared = prim is convolution and groups == math.prod([shape[dim] for dim in varying]) == 1
    if not is_shared:
        input, groups = expanded(input, batch), groups * math.prod(sizes[outer:])
    images = input.movedim(order, tuple(range(count + 1))).flatten(outer, count + 1)
    result = prim(images.flatten(0, outer - 1), weight.flatten(0, count), groups=groups, **options)
    result = result.reshape(*sizes, -1, *result._spec.shape[2:])
    return result.movedim(tuple(range(count + 1)), order)  # type: ignore[no-any-return]


convolution.batching(partial(_convolve_batches, convolution))
transposed_convolution.batching(partial(_convolve_batches, transposed_convolution))
take_batches(fold, attention)
