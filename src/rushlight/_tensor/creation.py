"""The methods that make new tensors."""

from __future__ import annotations

from typing import Any, NoReturn, Self

from .._core.device import DeviceLike
from .._lazy.base import Methods, Tensor
from .._ops.creation import classic, data, fills
from .._prims import alias


class CreationMethods(Methods):
    __slots__ = ()

    def __new__(cls, *arguments: Any, device: DeviceLike = None) -> Self:
        return classic.instantiate(cls, arguments, device)

    @staticmethod
    def _make_subclass(
        cls: type[classic.Subclass], data: Tensor, require_grad: bool = False
    ) -> classic.Subclass:
        """Do `as_subclass` with no history. PyTorch's subclasses call this in `__new__`."""
        return alias(data, cls).requires_grad_(require_grad)  # type: ignore[no-any-return]

    @staticmethod
    def _make_wrapper_subclass(cls: type, *arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedError(
            f"{cls.__name__} is a wrapper subclass, which needs `__torch_dispatch__`. Rushlight "
            "has only `__torch_function__`, so use a plain tensor"
        )

    as_subclass = classic.as_subclass
    new = classic.new
    new_empty = fills.new_empty
    new_empty_strided = fills.new_empty_strided
    new_full = fills.new_full
    new_ones = fills.new_ones
    new_tensor = data.new_tensor
    new_zeros = fills.new_zeros
