"""Gives the layers PyTorch's paths, which libraries write into their files and check on reading."""

from __future__ import annotations

import copyreg
import sys
from typing import Any

from .._modules.module import Module

renamed: set[int] = set()  # The classes' ids.


def _rebuild_layer(name: str) -> Module:
    """Make an empty layer. Pickles name this as `rushlight.nn._rebuild_layer`, for good."""
    return object.__new__(getattr(sys.modules["rushlight.nn"], name))  # type: ignore[no-any-return]


def _reduce(layer: Module) -> tuple[Any, ...]:
    """Keep PyTorch's path out of a pickle, so that it opens without the stand-in too."""
    return _rebuild_layer, (type(layer).__name__,), *layer.__reduce_ex__(2)[2:]


def rename_layers() -> None:
    homes = [each for each in sys.modules if each.startswith("rushlight.nn.modules.")]
    for home in homes:
        for kind in vars(sys.modules[home]).values():
            is_layer = isinstance(kind, type) and issubclass(kind, Module)
            if is_layer and kind.__module__ == "rushlight.nn":
                kind.__module__ = home.replace("rushlight", "torch", 1)
                renamed.add(id(kind))
                copyreg.pickle(kind, _reduce)
