"""Parameters and buffers that have no shape until a lazy module's first call."""

from __future__ import annotations

from typing import Any, NoReturn, Self

from .._core.device import DeviceLike
from .._core.dtypes import DType
from .._dispatch.overrides import disabled
from .._ops.creation import empty
from .._ops.nn.common import Sizes
from .._tensor import Tensor
from .parameter import Parameter

_CONVERSIONS = {"bfloat16", "cpu", "cuda", "double", "empty_like", "float", "half", "to"}
_HARMLESS = "__get__ __set__ detach dim is_complex is_floating_point new_empty requires_grad_ size"
_ALLOWED = _CONVERSIONS.union(_HARMLESS.split())


def _refuse(action: str) -> NoReturn:
    raise ValueError(
        f"Attempted to use an uninitialized parameter in {action}; call the lazy module on a batch "
        "first"
    )


class UninitializedTensorMixin:
    """A tensor that has just a type and a device. Only converting it is allowed.

    >>> weight = rushlight.nn.LazyLinear(2).weight
    >>> isinstance(weight, rushlight.nn.parameter.UninitializedTensorMixin)
    True
    """

    cls_to_become: type[Tensor]

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if func.__name__ not in _ALLOWED:
            _refuse(func.__name__)
        result = disabled(func, types, args, kwargs)
        if func.__name__ in _CONVERSIONS and not is_lazy(result):  # A module keeps a buffer's.
            return Tensor._make_subclass(cls, result)  # type: ignore[type-var]
        return result

    def materialize(self: Any, shape: Sizes, device: DeviceLike = None, dtype: Any = None) -> None:
        """Become an ordinary parameter or buffer of this shape, whose elements are yet to be set.

        >>> weight = rushlight.nn.UninitializedParameter()
        >>> weight.materialize((2, 3))
        >>> type(weight).__name__, weight.shape
        ('Parameter', torch.Size([2, 3]))
        """
        data = empty(
            shape, device=self.device if device is None else device, dtype=dtype or self.dtype
        )
        self.__class__ = self.cls_to_become
        self.data = data

    @property
    def shape(self) -> Any:
        """It has none, so this raises.

        >>> rushlight.nn.UninitializedParameter().shape
        Traceback (most recent call last):
        RuntimeError: an uninitialized tensor has no shape; call the lazy module on a batch first
        """
        raise RuntimeError(
            "an uninitialized tensor has no shape; call the lazy module on a batch first"
        )

    def numel(self) -> int:
        """Raise, since a count of 0 would go unnoticed.

        >>> rushlight.nn.UninitializedParameter().numel()
        Traceback (most recent call last):
        ValueError: Attempted to use an uninitialized parameter in numel; ...
        """
        _refuse("numel")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def __reduce_ex__(self: Any, protocol: Any) -> tuple[Any, ...]:
        return type(self), (self.requires_grad, self.device, self.dtype), vars(self) or None

    def __deepcopy__(self: Any, memo: dict[int, Any]) -> Any:
        twin = memo[id(self)] = type(self)(self.requires_grad, self.device, self.dtype)
        vars(twin).update(vars(self))
        return twin


class UninitializedParameter(UninitializedTensorMixin, Parameter):  # type: ignore[misc]
    """A parameter whose shape is not known yet.

    >>> rushlight.nn.LazyLinear(2).weight
    <UninitializedParameter>
    """

    cls_to_become = Parameter

    def __new__(
        cls, requires_grad: bool = True, device: DeviceLike = None, dtype: DType | None = None
    ) -> Self:
        return cls._make_subclass(cls, empty(0, device=device, dtype=dtype), requires_grad)


class UninitializedBuffer(UninitializedTensorMixin, Tensor):  # type: ignore[misc]
    """A buffer whose shape is not known yet.

    >>> rushlight.nn.LazyBatchNorm1d().running_mean
    <UninitializedBuffer>
    """

    cls_to_become = Tensor
    persistent = True

    def __new__(
        cls,
        requires_grad: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
        persistent: bool = True,
    ) -> Self:
        buffer: Self = cls._make_subclass(cls, empty(0, device=device, dtype=dtype), requires_grad)
        buffer.persistent = persistent
        return buffer


def is_lazy(param: object) -> bool:
    """Say whether a thing is an uninitialized parameter or buffer.

    >>> rushlight.nn.parameter.is_lazy(rushlight.nn.LazyLinear(2).weight)
    True
    """
    return isinstance(param, UninitializedTensorMixin)
