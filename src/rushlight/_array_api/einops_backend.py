"""Teaches einops about tensors, whichever of the two is imported first.

einops has no entry point for plugins. It searches the subclasses of its `AbstractBackend`, so one
must be defined once einops has loaded, and a program that never uses einops should never load it.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cache

from .._core.dtypes import Array
from .._ops import creation, linalg, shaping
from .._prims import Tensor


class _Backend:
    """What einops asks of a library, beyond the defaults in `AbstractBackend`."""

    framework_name = "rushlight"

    def is_appropriate_type(self, tensor: object) -> bool:
        return isinstance(tensor, Tensor)

    def is_float_type(self, x: Tensor) -> bool:
        return x.is_floating_point() or x.is_complex()

    def from_numpy(self, x: Array) -> Tensor:
        return creation.tensor(x)

    def to_numpy(self, x: Tensor) -> Array:
        return x.cpu().numpy()

    def arange(self, start: int, stop: int) -> Tensor:
        return creation.arange(start, stop)

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return x.permute(axes)

    def reduce(self, x: Tensor, operation: str, axes: Sequence[int]) -> Tensor:
        result: Tensor = getattr(x.__array_namespace__(), operation)(x, axis=axes)
        # As with PyTorch, small unsigned integers add up to int64.
        is_widened = result.dtype is not x.dtype and operation in ("sum", "prod")
        return result.long() if is_widened else result

    def add_axis(self, x: Tensor, new_position: int) -> Tensor:
        return x.unsqueeze(new_position)

    def add_axes(self, x: Tensor, n_axes: int, pos2len: dict[int, int]) -> Tensor:
        for position in sorted(pos2len):
            x = x.unsqueeze(position)
        return x.expand([pos2len.get(position, -1) for position in range(n_axes)])

    def tile(self, x: Tensor, repeats: Sequence[int]) -> Tensor:
        return x.repeat(repeats)

    def stack_on_zeroth_dimension(self, tensors: Sequence[Tensor]) -> Tensor:
        return shaping.stack(tensors)

    def concat(self, tensors: Sequence[Tensor], axis: int) -> Tensor:
        return shaping.cat(tensors, axis)

    def einsum(self, pattern: str, *operands: Tensor) -> Tensor:
        return linalg.einsum(pattern, *operands)


@cache  # The cache also keeps the class alive, since a base knows its subclasses only weakly.
def _subclass(base: type) -> type:
    return type("RushlightBackend", (_Backend, base), {})


def _register_if_loaded() -> None:
    base = getattr(sys.modules.get("einops._backends"), "AbstractBackend", None)
    if base is not None:
        _subclass(base)


class _Watcher:
    """A finder that finds nothing. einops imports more of its modules after its back ends."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name.startswith("einops."):
            _register_if_loaded()


def watch_for_einops() -> None:
    """Register the back end now if einops is loaded, and otherwise while it loads."""
    sys.meta_path.insert(0, _Watcher())
    _register_if_loaded()
