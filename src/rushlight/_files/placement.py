"""The options of `load`, and what `map_location` does."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from .._core.device import Device
from .._ops.quantized.packed import has_no_elements, packed_of
from .._ops.storage.storages import is_storage, untyped
from .._prims import Tensor, bytes_of, view
from .errors import class_of


class Placement:
    """Storages stay in the host's memory, wherever they were saved from, unless this moves them."""

    def __init__(self, map_location: Any = None) -> None:
        if isinstance(map_location, str | int):
            map_location = Device(map_location)
        if not (isinstance(map_location, Device | Mapping | None) or callable(map_location)):
            raise TypeError(
                "load: map_location must be a device, a string, a dict or a function, not "
                f"{class_of(map_location)}"
            )
        self._rule = map_location

    def storage(self, flat: Tensor, location: str) -> Tensor:
        """Return a whole storage's bytes, which were saved from `location`, where they belong."""
        if callable(self._rule):
            moved = self._rule(untyped(flat._storage), location)
            if moved is not None and not (is_storage(moved) and moved.nbytes() == flat.numel()):
                raise TypeError("load: map_location must return a storage of the same size or None")
            return flat if moved is None else bytes_of(moved._storage)
        device = self._rule.get(location) if isinstance(self._rule, Mapping) else self._rule
        return flat if device is None else flat.to(device)

    def tensor(self, tensor: Tensor) -> Tensor:
        """Place a tensor that has its storage to itself, from a format that records no device."""
        if self._rule is None or has_no_elements(tensor):
            return tensor
        if (packed := packed_of(tensor)) is not None:
            nothing = bytes_of(packed.parts[0].new_empty(0)._storage)
            return tensor.to(self.storage(nothing, "cpu").device)  # The rule is only asked where.
        spec, flat = tensor._spec, self.storage(bytes_of(tensor._storage), "cpu")
        return view(flat, spec.shape, spec.strides, tensor._offset, spec.dtype)


class Options(NamedTuple):
    place: Placement
    encoding: str = "utf-8"  # Of the strings in a pickle from Python 2.
    weights_only: bool | None = None
    refused: set[str] | None = None  # If given, it gathers the names that get placeholders.
    is_nested: bool = False  # Whether the file is bytes within another's pickle.
