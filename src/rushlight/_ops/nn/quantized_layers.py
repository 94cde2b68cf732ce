"""A linear layer whose products are of integers."""

from __future__ import annotations

from ..._core.dtypes import float32
from ..._dispatch import op
from ..._kernel.quantized.dots import GROUP
from ..._prims import Tensor, cast
from ..._prims.products import int8_linear, scheme_of
from ..checks import check_choice, check_floating
from .layers import check_features, linear, with_bias
from .padding import pad


@op
def quantized_linear(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, activations: str = "int8"
) -> Tensor:
    """Return `linear(input, weight, bias)` in float32, for a quantized matrix of weights.

    With `activations="int8"`, each 32 features of the input are first rounded to whole multiples
    of their largest magnitude over 127. So each moves by at most that magnitude over 254, and a row
    with NaN or infinity gives NaN. "float32" leaves the input as it is.

    >>> weight = rushlight.quantize(rushlight.full((2, 32), 127.0), "q8_0")
    >>> rushlight.nn.functional.quantized_linear(rushlight.full((32,), 127.0), weight)
    tensor([516128., 516128.])
    """
    check_choice("activations", activations, ("int8", "float32"), ValueError)
    if scheme_of(weight) is None or len(weight._spec.shape) != 2:
        raise RuntimeError(
            f"the weight must be a quantized matrix, as from quantize(), not {weight._spec}"
        )
    check_floating(input._spec.dtype)
    check_features(input, weight)
    input, bias = cast(input, float32), None if bias is None else cast(bias, float32)
    if activations == "float32" or not (input._spec.numel and weight._spec.numel):
        return linear(input, weight, bias)
    return with_bias(int8_linear(input, weight), bias)


def _with_rounded_floats(input: Tensor, weight: Tensor) -> Tensor:
    """Multiply the values that the integer kernel would see, where it cannot read the weight."""
    depth = input._spec.shape[-1]
    groups = pad(input, (0, -depth % GROUP)).unflatten(-1, (-1, GROUP))
    scales = groups.abs().amax(-1, keepdim=True) / 127
    steps = (groups / scales).nan_to_num().clamp(-127, 127).round()
    return linear((steps * scales).flatten(-2)[..., :depth], weight)


int8_linear.composite = _with_rounded_floats
