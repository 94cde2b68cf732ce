"""Checks on arguments that several families make. `@op` puts the op's name before the message."""

from __future__ import annotations

from collections.abc import Sequence

from .._core.dtypes import DType
from .._prims import Tensor


def check_choice(
    name: str, value: object, choices: Sequence[object], error: type[Exception] = ValueError
) -> None:
    if value not in choices:
        raise error(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_floating(dtype: DType) -> DType:
    """Return a type that must be a real floating-point one."""
    if not dtype.is_floating_point:
        raise NotImplementedError(f"{dtype} is not supported; use a floating-point type")
    return dtype


def check_inexact(dtype: DType) -> None:
    if not (dtype.is_floating_point or dtype.is_complex):
        raise RuntimeError(f"the type must be floating point or complex, but it is {dtype}")


def check_real(dtype: DType) -> None:
    if dtype.is_complex:
        raise NotImplementedError(f"{dtype} is not supported; this needs a real type")


def check_same_dtype(dtype: DType, other: DType, name: str = "other operand") -> None:
    if other is not dtype:
        raise RuntimeError(
            f"the input and the {name} must have the same dtype, but have {dtype} and {other}"
        )


def check_rank(name: str, tensor: Tensor, rank: int) -> None:
    shape = tensor._spec.shape
    if len(shape) != rank:
        raise RuntimeError(f"{name} must be {rank}-d, but has shape {list(shape)}")


def check_least_rank(tensor: Tensor, least: int) -> None:
    if len(shape := tensor._spec.shape) < least:
        raise RuntimeError(f"expected at least a {least}-d tensor, but got shape {list(shape)}")
