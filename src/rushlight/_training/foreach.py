"""The `_foreach_` functions, which do one op on each tensor of a list.

Any other argument may be a list too, with a member for each. The ops are recorded as usual, so a
run of these still fuses into one kernel for each large tensor.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from .._ops.reductions.norms import vector_norm
from .._tensor import Tensor

_WITH_IN_PLACE_FORMS = """
    abs acos add asin atan ceil clamp_max clamp_min cos cosh div erf erfc exp expm1 floor frac lerp
    lgamma log log10 log1p log2 mul neg pow reciprocal round rsqrt sigmoid sign sin sinh sqrt sub
    tan tanh trunc
"""
_OTHER_METHODS = "clone copy_ max mm zero_"
# PyTorch's names for the operands after the first, in an order that suits every function.
_OPERANDS = "src other tensor1 tensor2 tensors1 exponent weight weights value scalar scalars"


def _method(name: str) -> Callable[..., Tensor]:
    return lambda tensor, *args, **kwargs: getattr(tensor, name)(*args, **kwargs)


def _scaled(name: str) -> Callable[..., Tensor]:
    def method(tensor: Tensor, first: Tensor, second: Tensor, value: Any = 1) -> Tensor:
        return getattr(tensor, name)(first, second, value=value)  # type: ignore[no-any-return]

    return method


def _power_sum(tensor: Tensor, ord: float = 2, dtype: Any = None) -> Tensor:
    return tensor.to(dtype or tensor.dtype).abs().pow(ord).sum()


def _over_lists(name: str, function: Callable[..., Tensor]) -> Callable[..., Any]:
    title, has_values = f"_foreach_{name}", name.startswith("addc")
    operands = _OPERANDS.split()

    def foreach(*args: Any, **kwargs: Any) -> Sequence[Tensor]:
        args = *args, *[kwargs.pop(key) for key in operands if key in kwargs]
        if has_values and len(args) == 4 and isinstance(args[3], Tensor):
            args = *args[:3], args[3].tolist()  # It has one for each of the list's tensors.
        lengths = [len(each) for each in args if isinstance(each, list | tuple)]
        if not lengths:
            raise TypeError(f"{title}: expected a list of tensors")
        if not lengths[0] or len(set(lengths)) > 1:
            raise RuntimeError(
                f"{title}: the lists have lengths {lengths}, but must be alike and not empty"
            )
        columns = [a if isinstance(a, list | tuple) else itertools.repeat(a) for a in args]
        results = [function(*row, **kwargs) for row in zip(*columns, strict=False)]
        return args[0] if name.endswith("_") else tuple(results)

    foreach.__name__ = foreach.__qualname__ = title
    foreach.__module__, foreach.__doc__ = "rushlight", f"Do `{name}` on each tensor of a list."
    return foreach


_FUNCTIONS: dict[str, Any] = {
    **{
        name + end: _method(name + end)
        for name in _WITH_IN_PLACE_FORMS.split()
        for end in ("", "_")
    },
    **{name: _method(name) for name in _OTHER_METHODS.split()},
    **{name + end: _scaled(name + end) for name in ("addcdiv", "addcmul") for end in ("", "_")},
    **{f"maximum{end}": _method(f"clamp_min{end}") for end in ("", "_")},
    **{f"minimum{end}": _method(f"clamp_max{end}") for end in ("", "_")},
    "norm": vector_norm,
    "pow": pow,  # Its base may be a number.
    "powsum": _power_sum,
}
FOREACH = {f"_foreach_{name}": _over_lists(name, each) for name, each in _FUNCTIONS.items()}


def _group_tensors_by_device_and_dtype(
    tensorlistlist: Sequence[Sequence[Any]], with_indices: bool = False
) -> dict[tuple[Any, Any], tuple[list[list[Any]], list[int]]]:
    """Cut some lists alike, by the first one's tensors, and perhaps note where each part was."""
    places: dict[tuple[Any, Any], list[int]] = {}
    for number, tensor in enumerate(tensorlistlist[0]):
        places.setdefault((tensor.device, tensor.dtype), []).append(number)
    return {
        kind: ([[row[n] for n in own if row] for row in tensorlistlist], own * with_indices)
        for kind, own in places.items()
    }
