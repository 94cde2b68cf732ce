"""Decides whether the core runs compiled or from its source. It is imported before all else.

The source runs with RUSHLIGHT_COMPILED=0, and in a checkout that has changed since it was built.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import EXTENSION_SUFFIXES, FileFinder, ModuleSpec, SourceFileLoader
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


class _SourceFinder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if not (path and name.startswith("rushlight._")):
            return None
        return FileFinder(path[0], (SourceFileLoader, [".py"])).find_spec(name)


def _changed(path: Path) -> float:
    return path.stat().st_mtime if path.exists() else 0.0


def _is_out_of_date() -> bool:
    if not (_PACKAGE.parents[1] / "setup.py").exists():  # An installer's times mean nothing.
        return False
    declarations = [*_PACKAGE.rglob("*.pxd")]
    declared = max(map(_changed, declarations))
    return any(
        _changed(each.with_suffix(EXTENSION_SUFFIXES[0]))
        < max(declared, _changed(each.with_suffix(".pyx")) or _changed(each.with_suffix(".py")))
        for each in declarations
    )


if os.environ.get("RUSHLIGHT_COMPILED", "").strip() == "0" or _is_out_of_date():
    sys.meta_path.insert(0, _SourceFinder)
