"""Tensors as Python numbers, lists and NumPy arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core.dtypes import Array, float64
from ..._dispatch import op, overridable
from ..._dispatch.signs import frozen
from ..._prims import Tensor, clone, export_array, is_followed, underived
from ..._prims.host import number_when_ready
from ..creation.data import as_tensor
from ..precision import values_of
from ..scalars import check_constant, check_fits


@op(is_differentiable=False)
def item(self: Tensor) -> Any:
    """Return the only element as a Python number.

    >>> rushlight.tensor([2.5]).item()
    2.5
    """
    if self._spec.numel != 1:
        raise RuntimeError(f"the tensor must have one element, but it has {self._spec.numel}")
    number = number_when_ready(self)
    return values_of(self).item() if number is None else number


@op(is_differentiable=False)
def tolist(self: Tensor) -> Any:
    """Return the elements as nested lists of Python numbers, or as one number if 0-d.

    >>> rushlight.tensor([[1, 2], [3, 4]]).tolist()
    [[1, 2], [3, 4]]
    """
    return values_of(self).tolist()


@op(sees_signs=True, is_differentiable=False)
def numpy(self: Tensor, *, force: bool = False) -> Array:
    """Return an array that shares the tensor's memory. Types that NumPy lacks are `ml_dtypes`'.

    >>> x = rushlight.tensor([1, 2])
    >>> x.numpy()[0] = 9
    >>> x
    tensor([9, 2])
    """
    return export_array(frozen(self).cpu() if force else frozen(self))


@op(sees_signs=True, is_differentiable=False)
def to_array(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Array:
    """Give NumPy the tensor's memory, or a copy if it asks for one.

    >>> numpy.asarray(rushlight.tensor([1, 2]))
    array([1, 2])
    """
    return np.array(export_array(frozen(self), not copy), dtype, copy=copy)


def wrap_array(self: Tensor, array: Array, context: Any = None, is_scalar: bool = False) -> Tensor:
    """Turn the result of a NumPy function back into a tensor.

    >>> numpy.sqrt(rushlight.tensor([4.0]))
    tensor([2.])
    """
    return _wrapped(as_tensor(array), self)


@op(aliases=True)
def _wrapped(result: Tensor, source: Tensor) -> Tensor:
    return underived(clone(result), source) if is_followed(source) else result


def _only_element(tensor: Tensor) -> Any:
    if tensor._spec.numel != 1:
        raise ValueError(
            f"only a tensor with one element converts to a Python number, not one of shape "
            f"{list(tensor._spec.shape)}"
        )
    return item(tensor)


@overridable
def is_nonzero(input: Tensor) -> bool:
    """Say whether the only element is not zero.

    >>> bool(rushlight.tensor([0.5]))
    True
    """
    if input._spec.numel != 1:
        raise RuntimeError(
            f"the truth of a tensor with {input._spec.numel} elements is ambiguous; use any() or "
            "all()"
        )
    return bool(item(input))


def _real_element(tensor: Tensor) -> Any:
    number = _only_element(tensor)
    if isinstance(number, complex):
        check_fits(number, float64)
    return number.real


def to_int(self: Tensor) -> int:
    """Return the only element, truncated.

    >>> int(rushlight.tensor(2.7))
    2
    """
    return int(_real_element(self))


def to_float(self: Tensor) -> float:
    """Return the only element as a float.

    >>> float(rushlight.tensor(2))
    2.0
    """
    check_constant(self)
    return float(_real_element(self))


def to_complex(self: Tensor) -> complex:
    """Return the only element as a complex number.

    >>> complex(rushlight.tensor(2))
    (2+0j)
    """
    return complex(_only_element(self))


def to_index(self: Tensor) -> int:
    """Return the only element of an integer or bool tensor.

    >>> "abc"[rushlight.tensor(1)]
    'b'
    """
    spec = self._spec
    if spec.numel != 1 or spec.dtype.is_floating_point or spec.dtype.is_complex:
        raise TypeError(f"only one integer can be an index, but this tensor is {spec}")
    return int(item(self))
