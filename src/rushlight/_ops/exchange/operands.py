"""Converts the arguments of a NumPy call by NumPy's rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core import dtypes
from ..._core.quiet import quietly
from ..._prims import Tensor, cast, from_array
from .arrays import numpy_dtype
from .through_numpy import NoMapping

WEAK_SCALARS = (int, float, complex)  # They take the type of the other operands.


def plain(operand: Any) -> Any:
    """Return a tensor, a weak scalar or an array. Other libraries' arrays have their own rules."""
    if isinstance(operand, Tensor) or type(operand) in (np.ndarray, *WEAK_SCALARS):
        return operand
    if isinstance(operand, np.generic | bool | list | tuple):
        return np.asarray(operand)
    raise NoMapping


def dtype_of(operand: Any) -> Any:
    """Return the NumPy type of a plain tensor or array, and a weak scalar itself."""
    if isinstance(operand, Tensor):
        return numpy_dtype(operand)
    return operand.dtype if isinstance(operand, np.ndarray) else operand


def in_dtype(operands: Sequence[Any], dtype: np.dtype[Any]) -> list[Tensor]:
    """Return plain operands as tensors of one type, on the device of the first tensor."""
    target = dtypes.from_numpy(dtype)
    devices = [each.device for each in operands if isinstance(each, Tensor)]

    def convert(operand: Any) -> Tensor:
        if isinstance(operand, Tensor):
            return cast(operand, target)
        made = from_array(quietly(np.asarray, operand, dtype), target)
        return made.to(devices[0]) if devices else made

    return [convert(each) for each in operands]


def promoted(*operands: Any) -> list[Tensor]:
    """Return the operands as tensors of the type that NumPy promotes them to."""
    found = [plain(each) for each in operands]
    return in_dtype(found, np.result_type(*map(dtype_of, found)))
