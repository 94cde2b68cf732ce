"""The tensors that a module counts as its own."""

from __future__ import annotations

import copy
from typing import Any, Self

from .._dispatch.overrides import disabled, has_override
from .._dispatch.signatures import plain_classes
from .._ops.storage.pickling import extra_state
from .._tensor import Tensor


def is_inexact(tensor: Tensor) -> bool:
    return tensor.dtype.is_floating_point or tensor.dtype.is_complex


def restore_attributes(thing: object, state: Any) -> None:
    """Take up what `object.__getstate__` gave: attributes, or those and the slots."""
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    vars(thing).update(attributes or {})
    for name, value in slots.items():
        object.__setattr__(thing, name, value)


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

    __torch_function__ = disabled

    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Self:
        buffer: Self = cls._make_subclass(cls, _checked(cls, data))
        buffer.requires_grad, buffer.persistent = (
            data is not None and data.requires_grad,
            persistent,
        )
        return buffer


class _ParameterType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        is_marked = (
            cls is Parameter and isinstance(instance, Tensor) and "_is_param" in vars(instance)
        )
        return is_marked or super().__instancecheck__(instance)


class Parameter(Tensor, metaclass=_ParameterType):
    """A view of `data` that a module registers when it is assigned to an attribute.

    Ops give plain tensors. Data of a subclass that overrides ops keeps its class, and counts as a
    parameter all the same.

    >>> rushlight.nn.Parameter(rushlight.ones(2))
    Parameter containing:
    tensor([1., 1.], requires_grad=True)
    """

    __torch_function__ = disabled

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        if cls is Parameter and isinstance(data, Tensor) and has_override(type(data)):
            return _marked(data).requires_grad_(bool(requires_grad))  # type: ignore[return-value]
        return cls._make_subclass(cls, _checked(cls, data), bool(requires_grad))

    def __setstate__(self, state: Any) -> None:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        attributes = {**(attributes or {})}
        # Pickles from 0.1 have it among the attributes.
        is_required = attributes.pop("_requires_grad", None)
        restore_attributes(self, (attributes, slots))
        if is_required is not None:
            self.requires_grad = is_required

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = self._make_subclass(
            type(self), self.detach().clone(), self.requires_grad
        )
        restore_attributes(twin, copy.deepcopy(extra_state(self), memo))
        return twin

    def __repr__(self) -> str:  # type: ignore[override]
        return f"Parameter containing:\n{self._make_subclass(Tensor, self, self.requires_grad)!r}"


plain_classes.update((Buffer, Parameter))


def _marked(data: Tensor) -> Tensor:
    view = data.detach()
    if type(view) is not type(data):
        raise RuntimeError(
            f"Parameter: detach() must keep the class {type(data).__name__}, but it gave "
            f"{type(view).__name__}"
        )
    vars(view)["_is_param"] = True
    return view
