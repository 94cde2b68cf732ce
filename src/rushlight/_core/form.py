"""With RUSHLIGHT_COMPILED=0, has the core's modules come from their source, though they are built."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader


class _SourceFinder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if not (path and name.startswith("rushlight._")):
            return None
        return FileFinder(path[0], (SourceFileLoader, [".py"])).find_spec(name)


if os.environ.get("RUSHLIGHT_COMPILED", "").strip() == "0":
    sys.meta_path.insert(0, _SourceFinder)
