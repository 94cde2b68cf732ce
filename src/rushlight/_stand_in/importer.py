"""Makes `torch` and its submodules resolve to Rushlight's."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from functools import cache
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any

from .layer_names import rename_layers
from .missing import explain_missing_names, is_public, lack_of
from .version import FOLLOWED_RELEASE, version_module

# This folder has the metadata of a package called `torch`, and a module that stands in for it.
_FOR_CHILDREN = os.path.join(os.path.dirname(__file__), "for_children")
# Programs import from these as if they were public.
_AS_IF_PUBLIC = ("torch._C", "torch.utils._", "torch.utils.data._utils")


def _our_name(name: str) -> str:
    return name.replace("torch", "rushlight", 1)


def _our_spec(name: str) -> ModuleSpec | None:
    """Find the module of Rushlight's that has one of PyTorch's names, once its parent is loaded."""
    ours = _our_name(name)
    has_parent = ours.rpartition(".")[0] in sys.modules or name == "torch"
    is_offered = is_public(name) or name.startswith(_AS_IF_PUBLIC)
    return importlib.util.find_spec(ours) if has_parent and is_offered else None


def _module(name: str) -> ModuleType:
    if name in ("torch", "torch.torch"):
        return _top_module()
    if name == "torch.version":
        return version_module()
    if name == "functorch":  # It comes with PyTorch, and has the older names of `torch.func`.
        name = "torch._functorch.deprecated"
    if _our_spec(name):
        return importlib.import_module(_our_name(name))
    return _tables().module_named(name.removeprefix("torch."))  # type: ignore[no-any-return]


def _tables() -> Any:
    return importlib.import_module(".offering", __package__)


class _Importer:
    """The finder and loader of every module under `torch`."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        top, _, inner = name.partition(".")
        if name == "functorch":
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        if top != "torch":
            return None
        if found := _our_spec(name):
            is_package = found.submodule_search_locations is not None
            return ModuleSpec(name, self, origin=found.origin, is_package=is_package)  # type: ignore[arg-type]
        if inner in ("torch", "version") or _tables().has_module(inner):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        # `importlib.util.find_spec` only asks, and expects None. An import deserves the reason.
        if sys._getframe(1).f_back.f_globals.get("__name__") == "importlib.util":  # type: ignore[union-attr]
            return None
        # `from torch import x` would swallow an error that carried the name `torch.x`.
        raise ModuleNotFoundError(
            f"No module named {name!r}: {lack_of(name)}", name=_our_name(name)
        )

    def get_code(self, name: str) -> CodeType:
        """Return what `python -m` is to run."""
        call = f"run_module({_our_name(name)!r}, run_name='__main__', alter_sys=True)"
        return compile(f"import runpy; runpy.{call}", f"<{name}>", "exec")

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave Python to make a placeholder, since it would overwrite our module's `__spec__`."""

    def exec_module(self, placeholder: ModuleType) -> None:
        name = placeholder.__name__
        module = _module(name)
        module.__spec__ = module.__spec__ or placeholder.__spec__
        explain_missing_names(module)
        # Python asks the finders about a submodule only if its parent has a path.
        vars(module).setdefault("__path__", [])
        sys.modules[name] = module
        # Importing a submodule would put it in the place of a function of the same name.
        for member, thing in vars(module).items():
            if callable(thing) and (hidden := sys.modules.get(f"{module.__name__}.{member}")):
                sys.modules[f"{name}.{member}"] = hidden


_IMPORTER = _Importer()


@cache
def _top_module() -> ModuleType:
    """Return `torch`: Rushlight's public names, in a module that has a version of its own."""
    package = sys.modules["rushlight"]
    spec = _IMPORTER.find_spec("torch")
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    vars(module).update(
        {name: thing for name, thing in vars(package).items() if not name.startswith("_")},
        **{name: thing for name, thing in vars(package).items() if name.startswith("_foreach_")},
        __doc__=package.__doc__,
        __file__=package.__file__,
        __version__=FOLLOWED_RELEASE,
        version=version_module(),
        torch=module,
        _C=package._C,
    )
    explain_missing_names(module)
    refuse = module.__getattr__

    def look_up(name: str) -> object:  # The package imports some of its modules on demand.
        is_ours = not name.startswith("_") and name in dir(package)
        return getattr(package, name) if is_ours else refuse(name)

    def names() -> list[str]:
        return sorted({*vars(module), *[name for name in dir(package) if name[0] != "_"]})

    vars(module).update(__getattr__=look_up, __dir__=names)
    return module


def install_as_torch() -> None:
    """Make `import torch` give Rushlight, here and in every Python that this process starts.

    Call it before anything imports PyTorch. Calling it again does nothing.

    >>> import subprocess, sys
    >>> program = "import rushlight; rushlight.install_as_torch(); import torch; "
    >>> program += "print(torch.Tensor is rushlight.Tensor, torch.__version__)"
    >>> subprocess.check_output([sys.executable, "-c", program], text=True).split()
    ['True', '2.13.0']
    """
    present = sys.modules.get("torch")
    if present is not None and present is not _top_module():
        raise RuntimeError(
            "install_as_torch: PyTorch is already imported, and the two cannot be mixed; call this "
            "before the first `import torch`, or start the program with `rushlight run`"
        )
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
    if _FOR_CHILDREN not in sys.path:
        sys.path.insert(1, _FOR_CHILDREN)  # The first entry is the program's own folder.
    inherited = os.environ.get("PYTHONPATH")
    if _FOR_CHILDREN not in (inherited or "").split(os.pathsep):
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (_FOR_CHILDREN, inherited)))
    rename_layers()
    sys.modules.pop("torch", None)
    importlib.import_module("torch")
