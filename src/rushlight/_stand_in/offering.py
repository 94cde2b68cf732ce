"""Looks up what Rushlight's own modules lack: in the compatibility names, then the import-only."""

from __future__ import annotations

import pkgutil
import sys
from functools import cache
from types import ModuleType
from typing import Any

from . import import_only
from .compatibility import COMPATIBLE, Ours
from .missing import ABSENT, explain_missing_names

# With the packages that hold them.
_MODULES = {
    ".".join(parts[:count])
    for parts in (name.split(".") for name in {*COMPATIBLE, *import_only.MODULES})
    for count in range(1, len(parts) + 1)
}


def has_module(module: str) -> bool:
    """Say whether the tables have a module, which is named without `torch.`."""
    return module in _MODULES or import_only.reason_for(module) is not None


@cache
def module_named(module: str) -> ModuleType:
    """Return a module that has nothing but what the tables give it."""
    made = ModuleType(f"rushlight.{module}")
    explain_missing_names(made)
    return made


def look_up(module: str, name: str) -> Any:
    """Return what the tables give a module under this name, or else `ABSENT`."""
    found = COMPATIBLE.get(module, {}).get(name, ABSENT)
    if found is not ABSENT:
        return pkgutil.resolve_name(f"rushlight{found}") if isinstance(found, Ours) else found
    if (inner := f"{module}.{name}".lstrip(".")) in _MODULES:
        return module_named(inner)
    if name.startswith("__"):
        return ABSENT
    return import_only.placeholder(module, name) or _class_above(module, name)


def _class_above(module: str, name: str) -> Any:
    """PyTorch's modules import their packages' classes, and programs import those from them."""
    while module and name[0].isupper():
        module = module.rpartition(".")[0]
        package = sys.modules.get(f"rushlight.{module}".rstrip("."))
        if package is not None and isinstance(found := vars(package).get(name), type):
            return found
    return ABSENT
