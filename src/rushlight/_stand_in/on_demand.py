"""Imports a public module when it is first named, so that other programs do not wait for it."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from .._ops.naming import adopt_exports
from .missing import explain_missing_names, explain_missing_names_everywhere


def offer_modules(package: str, *names: str) -> None:
    """Extend a package's `__getattr__`, which otherwise only explains what is missing."""
    explain_missing_names(sys.modules[package])
    members = vars(sys.modules[package])
    refuse = members["__getattr__"]

    def find(name: str) -> Any:
        return importlib.import_module(f"{package}.{name}") if name in names else refuse(name)

    members.update(__getattr__=find, __dir__=lambda: sorted({*members, *names}))


def publish(module: str) -> None:
    """End such a module: give its exports their public names, and explain those that it lacks."""
    adopt_exports(module)
    explain_missing_names_everywhere(module)
