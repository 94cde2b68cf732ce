"""How libraries ask whether they run under `vmap`. No other transform wraps tensors here."""

from __future__ import annotations

from enum import Enum
from types import SimpleNamespace

from .._batching.unwrapping import levels_of
from .._lazy.state import current
from .._tensor import Tensor

TransformType = Enum("TransformType", "Torch Vmap Grad Jvp Functionalize")

_MAPPING = SimpleNamespace(key=lambda: TransformType.Vmap)


def get_interpreter_stack() -> list[SimpleNamespace] | None:
    return [_MAPPING] * len(current().batches) or None


def get_unwrapped(tensor: Tensor) -> Tensor:
    """Return the samples of a tensor's innermost `vmap`, along a new first dimension."""
    if not (levels := levels_of(tensor)):
        raise RuntimeError("get_unwrapped: the tensor does not come from vmap")
    return levels[-1].leave(tensor)  # type: ignore[no-any-return]
