"""Models that a repository publishes through its `hubconf.py`."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import runpy
import sys
from collections.abc import Iterator
from typing import Any

from .hub import get_dir


def _folder_of(repo: str) -> str:
    """Return the copy that PyTorch keeps of `owner/name[:ref]`. Rushlight downloads no code."""
    owner_and_name, _, ref = repo.partition(":")
    for branch in [ref] if ref else ["main", "master"]:
        name = f"{owner_and_name}/{branch}".replace("/", "_")
        if os.path.isdir(folder := os.path.join(get_dir(), name)):
            return folder
    raise NotImplementedError(
        f"hub: Rushlight does not download code to run it; clone {owner_and_name} from GitHub, and "
        'pass its folder with source="local"'
    )


@contextlib.contextmanager
def _entry_points(repo_or_dir: str, source: str = "github") -> Iterator[dict[str, Any]]:
    if source.lower() not in ("github", "local"):
        raise ValueError(f'hub: the source must be "github" or "local", not {source!r}')
    folder = _folder_of(repo_or_dir) if source.lower() == "github" else os.fspath(repo_or_dir)
    sys.path.insert(0, folder)
    try:
        names = runpy.run_path(os.path.join(folder, "hubconf.py"), run_name="hubconf")
        if absent := [x for x in names.get("dependencies", ()) if not importlib.util.find_spec(x)]:
            raise RuntimeError(f"Missing dependencies: {', '.join(absent)}")
        yield {name: each for name, each in names.items() if callable(each) and name[0] != "_"}
    finally:
        sys.path.remove(folder)


def load(
    repo_or_dir: str,
    model: str,
    *args: Any,
    source: str = "github",
    trust_repo: object = None,
    force_reload: bool = False,
    verbose: bool = True,
    skip_validation: bool = False,
    **kwargs: Any,
) -> Any:
    """Call a function of the `hubconf.py` in a folder, or in a repository that PyTorch has fetched.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "hubconf.py").write_text("def twice(n): return 2 * n")
    ...     rushlight.hub.load(folder, "twice", 21, source="local")
    42
    """
    with _entry_points(repo_or_dir, source) as functions:
        if model not in functions:
            raise RuntimeError(f"Cannot find callable {model} in hubconf; it has {[*functions]}")
        return functions[model](*args, **kwargs)
