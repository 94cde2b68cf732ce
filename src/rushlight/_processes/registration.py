"""Teaches the standard `multiprocessing` to share tensors, whichever is imported first.

A program that never uses it should not have to load it.
"""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Watcher:
    """A finder that leaves the work to the others, and calls a function once a module has run."""

    def __init__(self) -> None:
        self.callbacks: dict[str, Callable[[], None]] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if (callback := self.callbacks.pop(name, None)) is None:
            return None
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.callbacks[name] = callback  # The caller may only be asking.
        spec.loader = _Loader(spec.loader, callback)
        return spec  # type: ignore[no-any-return]


class _Loader:
    def __init__(self, loader: Any, callback: Callable[[], None]) -> None:
        self._loader, self._callback = loader, callback

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave that to Python."""

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = module.__spec__.loader = self._loader  # type: ignore[union-attr]
        self._loader.exec_module(module)
        self._callback()


def _register_reducers() -> None:
    from .reductions import init_reductions

    init_reductions()


def _close_office() -> None:
    if tickets := sys.modules.get(f"{__package__}.tickets"):
        tickets.close_office()


def _register_exit_handler() -> None:
    """A queue may pickle its first tensor while the process is exiting, when this would be late."""
    util: Any = sys.modules["multiprocessing.util"]

    def register(_: object = None) -> None:
        util.Finalize(None, _close_office, exitpriority=-50)  # Queues are flushed at -5.

    register()
    util.register_after_fork(_close_office, register)


def watch_for_multiprocessing() -> None:
    watcher = _Watcher()
    for name, callback in [
        ("multiprocessing.reduction", _register_reducers),
        ("multiprocessing.util", _register_exit_handler),
    ]:
        if name in sys.modules:
            callback()
        else:
            watcher.callbacks[name] = callback
    sys.meta_path.insert(0, watcher)
