"""A convolution's gradients, for programs that write their own backward pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..._dispatch import op
from ..._prims import Tensor, nn
from ..checks import check_same_dtype
from .common import Sizes
from .convolution import check_operands, convolution_windows, convolve_with
from .windows import count_places

Gradient = Callable[..., Tensor]


def _options(
    count: int, input: Tensor, weight: Tensor, grad: Tensor, groups: int, *sliding: Any
) -> dict[str, Any]:
    """Check a convolution and its result's gradient, and return the keywords of its prims."""
    check_operands(count, input, weight, None, groups, False)
    check_same_dtype(input._spec.dtype, grad._spec.dtype, "grad_output")
    windows, shape = convolution_windows(weight, *sliding), input._spec.shape
    made = [*shape[: -count - 1], len(weight), *count_places(shape[-count:], windows)]
    if list(grad.shape) != made:
        raise RuntimeError(f"grad_output has shape {list(grad.shape)}, but it must be {made}")
    return {"windows": tuple(windows), "groups": groups}


def _gradients_of(count: int) -> tuple[Gradient, Gradient]:
    def of_input(
        input_size: Sequence[int],
        weight: Tensor,
        grad_output: Tensor,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        input = grad_output.new_empty(()).expand(input_size)
        options = _options(count, input, weight, grad_output, groups, stride, padding, dilation)
        spread = partial(nn.transposed_convolution, sizes=input._spec.shape[-count:], **options)
        return convolve_with(spread, grad_output, weight.conj(), None)

    def of_weight(
        input: Tensor,
        weight_size: Sequence[int],
        grad_output: Tensor,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        weight = grad_output.new_empty(()).expand(weight_size)
        options = _options(count, input, weight, grad_output, groups, stride, padding, dilation)
        if input.ndim < weight.ndim:
            input, grad_output = input.unsqueeze(0), grad_output.unsqueeze(0)
        match = partial(nn.matched_filters, **options)
        return convolve_with(match, input.conj(), grad_output, None)

    for operand, function in ("input", of_input), ("weight", of_weight):
        function.__name__ = function.__qualname__ = f"conv{count}d_{operand}"
        function.__doc__ = f"""Return the gradient of `conv{count}d`'s {operand}.

        >>> weight = grad_output = rushlight.ones(1, 1, 2)
        >>> rushlight.nn.grad.conv1d_input((1, 1, 3), weight, grad_output)
        tensor([[[1., 2., 1.]]])
        """
    return op(of_input), op(of_weight)


conv1d_input, conv1d_weight = _gradients_of(1)
conv2d_input, conv2d_weight = _gradients_of(2)
conv3d_input, conv3d_weight = _gradients_of(3)
