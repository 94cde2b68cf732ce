"""Errors that tell a name which Rushlight lacks from a broken installation of PyTorch."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

ABSENT = object()


def is_public(module_name: str) -> bool:
    return "._" not in module_name or module_name.partition(".")[2] == "_C"


def lack_of(name: str) -> str:
    """Say that a name is absent. PyTorch may lack it too, and is not there to be asked."""
    return f"Rushlight has no {name}; check the spelling, or it may be one that only PyTorch has"


def explain_missing_names(module: ModuleType) -> None:
    """Give a module its `__getattr__`. Type checkers do not see it, so they still catch typos."""
    in_torch = module.__name__.replace("rushlight", "torch", 1)

    def refuse(name: str) -> Any:
        if not name.startswith("__") or name in ("__config__", "__future__", "__version__"):
            from .offering import look_up

            if (found := look_up(in_torch.partition(".")[2], name)) is not ABSENT:
                return found
        absence = f"module {module.__name__!r} has no attribute {name!r}"
        raise AttributeError(f"{absence}: {lack_of(f'{in_torch}.{name}')}", name=name, obj=module)

    vars(module).setdefault("__getattr__", refuse)


def explain_missing_names_everywhere(package: str = "rushlight") -> None:
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(f"{package}.") and is_public(name):
            explain_missing_names(module)
