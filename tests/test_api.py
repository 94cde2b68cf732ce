"""The promised names exist, nothing else is public by accident, and importing is light."""

import importlib
import inspect
import pkgutil
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed.algorithms.ddp_comm_hooks
import torch.distributed.launch
import torch.distributed.nn
import torch.distributed.run
import torch.nn.utils.prune

import rushlight
from support import run_python

PUBLIC_MODULES = ["rushlight"] + [
    module.name
    for module in pkgutil.walk_packages(rushlight.__path__, "rushlight.")
    if "._" not in module.name
]


def read_promises():
    promises = {}
    lists = sorted(Path(__file__).with_name("api_names").glob("*.txt"))
    for line in "\n".join(path.read_text() for path in lists).splitlines():
        if line.startswith("["):
            names = promises.setdefault(line.strip("[]"), [])
        elif line and not line.startswith("#"):
            names += line.split()
    return promises


PROMISES = read_promises()
PROMISED = {f"{holder}.{name}" for holder, names in PROMISES.items() for name in names}


def exists(library, path):
    """Look a dotted name up in either library, with no further import, as a program would."""
    holder, _, last = path.replace("rushlight", library.__name__, 1).rpartition(".")
    if holder.endswith((".multiprocessing.spawn", ".gradcheck")):  # A function hides the module.
        return hasattr(importlib.import_module(holder), last)
    for name in path.split(".")[1:]:
        if not hasattr(library, name):
            return False
        library = getattr(library, name)
    return True


@pytest.mark.parametrize("holder", PROMISES)
def test_promised_names_exist(holder):
    assert [name for name in PROMISES[holder] if not exists(rushlight, f"{holder}.{name}")] == []


@pytest.mark.parametrize("holder", [*PUBLIC_MODULES, "rushlight.Tensor"])
def test_every_public_name_is_promised_or_pytorchs(holder):
    thing = rushlight.Tensor if holder.endswith("Tensor") else importlib.import_module(holder)
    paths = [f"{holder}.{name}" for name in dir(thing) if not name.startswith("_")]
    theirs = dir(sys.modules.get(holder.replace("rushlight", "torch")))  # Some are hidden.
    paths = [path for path in paths if path.rpartition(".")[2] not in theirs]
    assert [path for path in paths if path not in PROMISED and not exists(torch, path)] == []


@pytest.mark.parametrize("name", PUBLIC_MODULES)
def test_no_import_leaks(name):
    """PyTorch's modules have stray imports of their own, so its having a name is not enough."""
    module = importlib.import_module(name)

    def is_stray(member, thing):
        if inspect.ismodule(thing):
            is_foreign = not thing.__name__.startswith("rushlight") or "._" in thing.__name__
        else:
            home = getattr(thing, "__module__", None)
            is_foreign = home in ("typing", "__future__", "collections.abc")
        return is_foreign and member not in getattr(module, "__all__", ())

    public = {member: thing for member, thing in vars(module).items() if member[0] != "_"}
    assert [member for member, thing in public.items() if is_stray(member, thing)] == []


def test_importing_loads_nothing_heavy():
    done = run_python("""
        import sys, rushlight
        heavy = {"torch", "scipy", "ml_dtypes", "llvmlite", "platformdirs", "threadpoolctl"}
        heavy |= {"multiprocessing", "optree", "rushlight._data"}
        print(*heavy & sys.modules.keys(), end="")
    """)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
