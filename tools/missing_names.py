"""Rewrites docs/missing.md: the documented names of PyTorch's main modules that Rushlight lacks."""

import functools
import inspect
import textwrap
from pathlib import Path

import torch

import rushlight

PAGE = Path(__file__).parents[1] / "docs/missing.md"
HOLDERS = "torch", "Tensor", "nn", "nn.functional", "nn.init", "nn.utils", "nn.utils.rnn", "linalg"
HOLDERS += "fft", "special", "sparse", "autograd", "func", "optim", "optim.lr_scheduler"
HOLDERS += "utils.data", "distributions", "distributed", "amp", "cuda"
HEAD = """# Missing names

Of the functions and classes that have a docstring in PyTorch's main modules, Rushlight lacks these.
Using one raises an error that says so. [Differences](differences.md#not-here) has the features
that are missing. `python tools/missing_names.py` writes this page, and a test keeps it current.
"""


def holder_in(library, path):
    return library if path == "torch" else functools.reduce(getattr, path.split("."), library)


def is_documented(name, thing):
    if name.startswith("_") or not callable(thing):
        return False
    return bool(thing.__doc__) and (getattr(thing, "__module__", None) or "torch").startswith(
        "torch"
    )


def page():
    sections = []
    for path in HOLDERS:
        theirs, ours = holder_in(torch, path), holder_in(rushlight, path)
        members = inspect.getmembers_static(theirs)
        names = [name for name, thing in members if is_documented(name, thing)]
        if missing := [f"`{name}`" for name in names if not hasattr(ours, name)]:
            title = f"## `{path}`: {len(missing)} of {len(names)}"
            sections.append(f"{title}\n\n{textwrap.fill(', '.join(missing), 100)}\n")
    return "\n".join([HEAD, *sections])


if __name__ == "__main__":
    PAGE.write_text(page())
