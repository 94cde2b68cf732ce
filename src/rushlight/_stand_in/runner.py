"""Runs a script or a module in this process, the way that `python` itself would."""

from __future__ import annotations

import builtins
import os
import pkgutil
import runpy
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType

from .._tensor import Tensor
from .importer import install_as_torch
from .missing import lack_of

# What `python -m` calls. The public `run_module` takes `__main__` and `argv` back when it returns,
# though threads and exit handlers may still need them.
_run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]


def run_program(target: str, arguments: list[str], *, is_module: bool) -> None:
    """Run a module, or a script, folder or zip file, with Rushlight standing in for `torch`."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    sys.argv[:] = ["-m" if is_module else target, *arguments]
    if not sys.flags.safe_path:
        del sys.path[0]
    path = os.path.join(os.getcwd(), target)
    is_archive = not is_module and pkgutil.get_importer(path) is not None
    if is_archive:
        sys.path.insert(0, path)
    elif not sys.flags.safe_path:
        sys.path.insert(0, os.getcwd() if is_module else os.path.dirname(os.path.realpath(path)))
    install_as_torch()
    try:
        if is_module or is_archive:
            _run_as_main(target if is_module else "__main__", alter_argv=is_module)
        else:
            loader = SourceFileLoader("__main__", path)
            vars(main).update(__file__=path, __cached__=None, __loader__=loader)
            exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))
    except SystemExit:
        raise
    except BaseException as error:
        # A `__getattr__` on the class could say this at the call, but would slow every op.
        if isinstance(error, AttributeError) and isinstance(error.obj, Tensor):
            error.add_note(lack_of(f"Tensor.{error.name}"))
        _report_from(error.__traceback__.tb_next)  # type: ignore[union-attr]
        raise


def _report_from(frames: TracebackType | None) -> None:
    """Let Python report the uncaught error and choose the exit status, but from these frames on."""
    report = sys.excepthook

    def report_without_ours(kind: type[BaseException], error: BaseException, _: object) -> None:
        sys.excepthook = report
        report(kind, error.with_traceback(frames), frames)

    sys.excepthook = report_without_ours
