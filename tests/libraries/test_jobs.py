"""Runs each job under PyTorch, and under Rushlight where there is no PyTorch, and compares them."""

import os
import pickle
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

from ranks.launching import RUN, assert_all_pass

HERE = Path(__file__).parent
LIBRARIES = Path(os.environ.get("LIBRARIES", Path(sys.prefix, "libraries")))
# A float may be off by this much of the largest in its result.
TOLERANCE = 1e-4


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """Return a Python that has this environment's packages, except for PyTorch and MPI."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for each in Path(sysconfig.get_path("purelib")).iterdir():
        if each.name.partition("-")[0] not in ("functorch", "mpi4py", "torch", "torchgen"):
            (packages / each.name).symlink_to(each)
    python = folder / "bin" / "python"
    assert b"No module" in subprocess.run([python, "-c", "import torch"], stderr=-1).stderr
    return python


def results_of(folder, *command):
    folder.mkdir()
    paths = filter(None, [str(HERE), str(LIBRARIES), os.environ.get("PYTHONPATH")])
    variables = {"PYTHONPATH": os.pathsep.join(paths), "JOB_RESULTS": str(folder / "results")}
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr[-6000:]
    return pickle.loads((folder / "results").read_bytes())


def differences(ours, theirs, name):
    if type(ours) is not type(theirs):
        yield f"{name}: {ours!r}, not {theirs!r}"
    elif isinstance(theirs, dict | list):
        keys = [[*each] if isinstance(each, dict) else range(len(each)) for each in (ours, theirs)]
        if keys[0] != keys[1]:
            yield f"{name}: has {keys[0]}, not {keys[1]}"
        else:
            for key in keys[0]:
                yield from differences(ours[key], theirs[key], f"{name}/{key}")
    else:
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        if (ours.dtype.kind, ours.shape) != (theirs.dtype.kind, theirs.shape):
            yield f"{name}: {ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}"
        elif theirs.dtype.kind in "fc":
            allowed = TOLERANCE * np.abs(theirs[np.isfinite(theirs)]).max(initial=1e-3)
            if ours.dtype != theirs.dtype or not np.allclose(ours, theirs, 0, allowed, True):
                yield f"{name}: off by {np.abs(ours - theirs).max():g} in {ours.dtype}"
        elif not np.array_equal(ours, theirs):
            yield f"{name}: {ours}, not {theirs}"


def check(job, bare_python, folder):
    ours = results_of(folder / "ours", bare_python, "-m", "rushlight", "run", job)
    theirs = results_of(folder / "theirs", sys.executable, HERE / "oracle.py", job)
    assert theirs
    assert [*differences(ours, theirs, job.stem)] == []


@pytest.mark.parametrize("job", sorted(HERE.glob("jobs/*.py")), ids=lambda job: job.stem)
def test_tiny(job, bare_python, tmp_path):
    check(job, bare_python, tmp_path)


def test_tiny_models_train_on_two_ranks(tmp_path):
    paths = os.pathsep.join(filter(None, [str(LIBRARIES), os.environ.get("PYTHONPATH")]))
    assert_all_pass("with_libraries.py", *RUN, "--nproc", "2", cwd=tmp_path, PYTHONPATH=paths)


@pytest.mark.parametrize("job", sorted(HERE.glob("pretrained/*.py")), ids=lambda job: job.stem)
def test_pretrained(job, bare_python, tmp_path):
    check(job, bare_python, tmp_path)
