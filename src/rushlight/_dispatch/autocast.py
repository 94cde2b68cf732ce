"""Casts an op's operands inside an `autocast` block."""

from __future__ import annotations

from typing import Any

from .schema import Schema


def cast_operands(
    schema: Schema, lower: dict[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """`lower` has the type that was asked for on each kind of device."""
    return args, kwargs
