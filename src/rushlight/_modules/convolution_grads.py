"""A convolution's gradients, for programs that write their own backward pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .._autograd.backward import grad
from .._autograd.modes import enable_grad, is_grad_enabled
from .._ops.nn import convolution
from .._ops.nn.common import Sizes
from .._tensor import Tensor

Gradient = Callable[..., Tensor]


def _transposed(linear: Callable[[Tensor], Tensor], shape: Sequence[int], result: Tensor) -> Tensor:
    """A linear function has the same derivative everywhere, so take it at zero."""
    is_recorded = is_grad_enabled()
    with enable_grad():
        origin = result.new_zeros(shape, requires_grad=True)
        return grad(linear(origin), origin, result, create_graph=is_recorded)[0]  # type: ignore[no-any-return]


def _gradients_of(convolve: Callable[..., Tensor]) -> tuple[Gradient, Gradient]:
    def of_input(
        input_size: Sequence[int],
        weight: Tensor,
        grad_output: Tensor,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        settings = None, stride, padding, dilation, groups
        return _transposed(
            lambda input: convolve(input, weight, *settings), input_size, grad_output
        )

    def of_weight(
        input: Tensor,
        weight_size: Sequence[int],
        grad_output: Tensor,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        settings = None, stride, padding, dilation, groups
        return _transposed(
            lambda weight: convolve(input, weight, *settings), weight_size, grad_output
        )

    for operand, function in ("input", of_input), ("weight", of_weight):
        function.__name__ = function.__qualname__ = f"{convolve.__name__}_{operand}"
        function.__doc__ = f"""Return the gradient of `{convolve.__name__}`'s {operand}.

        >>> weight = grad_output = rushlight.ones(1, 1, 2)
        >>> rushlight.nn.grad.conv1d_input((1, 1, 3), weight, grad_output)
        tensor([[[1., 2., 1.]]])
        """
    return of_input, of_weight


conv1d_input, conv1d_weight = _gradients_of(convolution.conv1d)
conv2d_input, conv2d_weight = _gradients_of(convolution.conv2d)
conv3d_input, conv3d_weight = _gradients_of(convolution.conv3d)
