"""Makes submodules that only gather a few names, where a file for each would hold nothing else."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any


def add_submodules(package: str, table: dict[str, list[Any]]) -> None:
    """Give a package submodules. The table has the classes and functions of each."""
    for name, things in table.items():
        module = module_from_spec(ModuleSpec(f"{package}.{name}", None))
        members = {thing.__name__: thing for thing in things}
        vars(module).update(members, __all__=[n for n in members if not n.startswith("_")])
        sys.modules[module.__name__] = module
        setattr(sys.modules[package], name, module)
