"""Imports `rushlight.array_api` when it is first named, since few programs use it."""

from __future__ import annotations

import importlib
import sys
from typing import Any


def offer_array_api() -> None:
    """Extend the package's `__getattr__`, which so far only explains what is missing."""
    package = vars(sys.modules["rushlight"])
    refuse = package["__getattr__"]

    def find(name: str) -> Any:
        if name == "array_api":
            return importlib.import_module("rushlight.array_api")
        return refuse(name)

    package.update(__getattr__=find, __dir__=lambda: sorted({*package, "array_api"}))
