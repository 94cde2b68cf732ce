"""Quantized tensors as plain ones and a description, and back."""

from __future__ import annotations

from typing import Any

from .._graph import Tensor
from .errors import FileError


def unreadable(shape: tuple[int, ...], kind: str, what: str) -> Tensor:
    raise FileError(f"{what} is of type {kind}, which Rushlight does not support")


def take_apart(tensor: Tensor) -> tuple[dict[str, Any], dict[str, Tensor]]:
    raise NotImplementedError


def put_together(description: dict[str, Any], parts: dict[str, Tensor]) -> Tensor:
    raise NotImplementedError
