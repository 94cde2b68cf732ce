"""The demo is ordinary PyTorch code: with one import changed, PyTorch makes the same picture."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

EXAMPLE = Path(__file__).parents[1] / "examples/photo.py"
BRIEFLY = ["--steps", "30", "--rounds", "5"]


def run(script, *arguments):
    return subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True)


def test_both_libraries_make_the_same_picture(tmp_path, monkeypatch):
    twin = tmp_path / "twin.py"
    twin.write_text(EXAMPLE.read_text().replace("import rushlight as torch", "import torch"))
    monkeypatch.setenv("RUSHLIGHT_DEBUG", "1")
    pictures = []
    for script, library in ((twin, "torch"), (EXAMPLE, "rushlight")):
        done = run(script, "-o", tmp_path / f"{library}.png", *BRIEFLY)
        assert done.stdout.startswith(f"{library} took"), done.stderr
        pictures.append(np.array(Image.open(tmp_path / f"{library}.png")).astype(int))
    assert "GB/s" in done.stderr, "it ran no kernel"
    theirs, ours = pictures
    assert len(np.unique(ours[:, 512:].reshape(-1, 3), axis=0)) == 16
    # Sums round differently, which can move a colour one level, or a borderline pixel.
    assert (np.abs(ours - theirs) > 1).mean() < 1e-3


@pytest.mark.parametrize(("mode", "size"), [("L", (33, 20)), ("RGBA", (1, 1)), ("P", (2, 70))])
def test_any_picture(tmp_path, mode, size):
    Image.effect_noise(size, 60).convert(mode).save(tmp_path / "in.png")
    done = run(EXAMPLE, tmp_path / "in.png", "-o", tmp_path / "out.png", *BRIEFLY)
    assert done.returncode == 0, done.stderr
    assert Image.open(tmp_path / "out.png").size == (2 * size[0], size[1])


def test_a_file_that_is_no_picture():
    done = run(EXAMPLE, EXAMPLE)
    assert done.returncode == 1
    assert done.stderr.startswith(f"cannot read a picture from {EXAMPLE}")
