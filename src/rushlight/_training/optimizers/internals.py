"""The private helpers of PyTorch's that other libraries' optimisers import."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ..._autograd.modes import enable_grad, no_grad
from ..._tensor import Tensor
from .stepping import as_real


def _use_grad_for_differentiable(step: Callable[..., Any]) -> Callable[..., Any]:
    recorded, unrecorded = enable_grad(step), no_grad(step)

    @functools.wraps(step)
    def switched(self: Any, *args: Any, **kwargs: Any) -> Any:
        return (recorded if self.defaults["differentiable"] else unrecorded)(self, *args, **kwargs)

    return switched


def _default_to_fused_or_foreach(
    params: Sequence[Tensor], differentiable: bool, use_fused: bool = False
) -> tuple[bool, bool]:
    """Choose neither, since a loop over the parameters fuses as well as any."""
    return False, False


def _get_value(x: Any) -> Any:
    return x.item() if isinstance(x, Tensor) else x


def _view_as_real(params: list[Tensor], *others: list[Tensor]) -> None:
    for tensors in params, *others:
        tensors[:] = map(as_real, tensors)
