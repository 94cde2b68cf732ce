"""PyTorch's types that Rushlight lacks."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class ForeignType:
    """A type that only a tensor from a file can have."""

    _name: str
    itemsize: int = 1
    _home: str = "torch."

    @property
    def is_floating_point(self) -> bool:
        return self._name.startswith("float")

    @property
    def is_complex(self) -> bool:
        return self._name.startswith("complex")

    def __repr__(self) -> str:
        return self._home + self._name


COMPLEX32 = ForeignType("complex32", 4)
