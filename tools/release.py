"""The latest release's source, from this clone's history."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
VERSION, COMMIT = "0.1", "810a1924810e5d9c70c2aba82f0ade99929264b3"


@contextlib.contextmanager
def unpacked() -> Iterator[Path]:
    """Yield a folder that holds the release."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True)
        if archive.returncode:
            sys.exit(f"this clone lacks commit {COMMIT[:7]}; run `git fetch --unshallow`")
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        yield Path(folder)


def run_on(release: Path, *arguments: str | Path) -> str:
    """Run Python with the release as its `rushlight`, and return what it prints."""
    folders = [str(release / "src"), str(ROOT / "tools")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders)}
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)
