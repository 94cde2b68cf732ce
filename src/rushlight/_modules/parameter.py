"""The tensors that a module counts as its own."""

from __future__ import annotations

import copy
from typing import Any, Self

from .._tensor import Tensor


def is_inexact(tensor: Tensor) -> bool:
    return tensor.dtype.is_floating_point or tensor.dtype.is_complex


def _checked(cls: type, data: Tensor | None) -> Tensor:
    if not isinstance(data, Tensor | None):
        raise TypeError(f"{cls.__name__}: data must be a tensor, not {type(data).__name__}")
    return Tensor() if data is None else data


class Buffer(Tensor):
    """A view of `data` that a module registers as a buffer when it is assigned to an attribute.

    >>> module = rushlight.nn.Module()
    >>> module.steps = rushlight.nn.Buffer(rushlight.arange(3))
    >>> list(module.named_buffers())
    [('steps', tensor([0, 1, 2]))]
    """

    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Self:
        buffer: Self = _checked(cls, data).as_subclass(cls)
        buffer.persistent = persistent
        return buffer


class Parameter(Tensor):
    """A view of `data` that a module registers when it is assigned to an attribute.

    There is no autograd, so `requires_grad` is only a label. Ops give plain tensors.

    >>> rushlight.nn.Parameter(rushlight.ones(2))
    Parameter containing:
    tensor([1., 1.], requires_grad=True)
    """

    _requires_grad = True

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        parameter: Self = _checked(cls, data).as_subclass(cls)
        return parameter.requires_grad_(requires_grad)

    @property
    def requires_grad(self) -> bool:
        """Whether the parameter is labelled as one to train.

        >>> rushlight.nn.Parameter(rushlight.ones(2)).requires_grad
        True
        """
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, requires_grad: bool) -> None:
        self.requires_grad_(requires_grad)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return the parameter."""
        if requires_grad and not is_inexact(self):
            raise RuntimeError(
                f"Parameter: {self.dtype} has no gradients; pass requires_grad=False"
            )
        self._requires_grad = requires_grad
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin: Self = self.clone().as_subclass(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __repr__(self) -> str:  # type: ignore[override]
        text = repr(self.detach())
        label = ", requires_grad=True" * self._requires_grad
        return f"Parameter containing:\n{text[:-1]}{label})"
