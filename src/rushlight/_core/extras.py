"""Imports the libraries that only some users need."""

from __future__ import annotations

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import an optional library, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {error.name or module}, which is not installed; it comes with the extra "
            f'rushlight[{extra}], as in `pip install ".[{extra}]"` in a clone',
            name=error.name,
        ) from error
