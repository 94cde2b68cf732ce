"""Installs Rushlight as users do, into new environments, and runs it with no compiler at hand."""

import functools
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

import rushlight
from pages import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OLDEST = tuple(map(int, PROJECT["requires-python"].removeprefix(">=").split(".")))
LOWEST = [re.sub(r">=([\d.]+).*", r"==\1", each) for each in PROJECT["dependencies"]]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


@functools.cache
def pythons():
    """Return the final releases of Python on the PATH and in pyenv, by version."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [*map(Path, os.get_exec_path()), *pyenv.glob("versions/*/bin")]
    probe = "import ensurepip, sys; assert sys.version_info.releaselevel == 'final'"
    found = {sys.version_info[:2]: sys.executable}
    for path in (path for folder in folders for path in folder.glob("python3.*")):
        name = re.fullmatch(r"python3\.(\d+)", path.name)
        is_wanted = name and (version := (3, int(name[1]))) >= OLDEST and version not in found
        if is_wanted and subprocess.run([path, "-c", probe], capture_output=True).returncode == 0:
            found[version] = path
    return found


def lacking(what):
    message = f"found no {what} on the PATH or in pyenv"
    (pytest.fail if os.environ.get("CI") else pytest.skip)(message)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """Return a git repository of the package as it is now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    built = shutil.ignore_patterns("__pycache__", "*.so", "*.pyd", "*.egg-info")
    shutil.copytree(ROOT / "src", folder / "src", ignore=built)
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    settings = ["user.name=test", "user.email=test@example.invalid", "commit.gpgsign=false"]
    git = ["git", *(word for each in settings for word in ("-c", each))]
    for words in (["init"], ["add", "."], ["commit", "--message=Test"]):
        run(*git, *words, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, repository)
    (path,) = folder.iterdir()
    return path


def check_installed(python, folder, *requirements, **environment):
    """Install into a new environment, run programs there, and return what `info` reports."""
    programs = folder / "environment/bin"
    run(python, "-m", "venv", programs.parent)
    install = [programs / "pip", "install", "--no-compile", "--only-binary", ":all:"]
    run(*install, *requirements, cwd=folder, env=os.environ | environment)
    # Only the environment's own programs are on the PATH, and the checkout is out of reach.
    bare = {
        "PATH": str(programs),
        "HOME": str(folder),
        "RUSHLIGHT_CACHE_DIR": str(folder / "cache"),
    }
    run_bare = functools.partial(run, cwd=folder, env=bare)
    for name in ("packaging/smoke.py", "test_docstrings.py"):
        shutil.copy(ROOT / "tests" / name, folder)

    assert run_bare("python", "-W", "error", "smoke.py").startswith(str(programs.parent))
    script = "import importlib.metadata, torch\n"
    script += "print(torch.arange(10**5).sum(), importlib.metadata.version('torch'))"
    (folder / "script.py").write_text(script)
    assert run_bare("rushlight", "run", "script.py") == "tensor(4999950000) 2.13.0\n"

    # The examples reach every public name. Those of `interop` need its extras.
    run(*install, "pytest")
    run_bare("pytest", "-q", "test_docstrings.py", "-k", "not interop and not replayed")
    return dict(re.findall(r"^(\S+)  +(.*)$", run_bare("rushlight", "info"), re.MULTILINE))


def test_the_wheel_is_compiled_and_whole(wheel):
    assert wheel.name.startswith(f"rushlight-{rushlight.__version__}-cp3")
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = (path for path in (ROOT / "src").rglob("*") if path.suffix in (".py", ".ll", ".typed"))
    assert names >= {path.relative_to(ROOT / "src").as_posix() for path in files}
    assert {"rushlight/py.typed", "rushlight/_backends/cpu/pool.ll"} <= names
    assert sum(name.endswith(".so") for name in names) == len([*ROOT.glob("src/**/*.pxd")])
    assert all(name.startswith("rushlight/") and not name.endswith(".pyc") for name in names)


def test_a_git_url_with_no_compiler(repository, tmp_path):
    url = f"git+{repository.as_uri()}"
    info = check_installed(sys.executable, tmp_path, url, CC="there-is-no-compiler")
    assert (info["rushlight"], info["core"]) == (rushlight.__version__, "interpreted")


def test_the_oldest_python_with_the_lowest_dependencies(repository, wheel, tmp_path):
    python = pythons().get(OLDEST) or lacking("Python {}.{}".format(*OLDEST))
    source = wheel if python == sys.executable else f"git+{repository.as_uri()}"
    info = check_installed(python, tmp_path, source, *LOWEST)
    assert info["python"].startswith("{}.{}.".format(*OLDEST))
    assert f"numpy=={info['numpy'].removesuffix('.0')}" in LOWEST
    assert info["core"] == "compiled"


def test_the_newest_python(repository, tmp_path):
    newest = max(pythons())
    if newest == OLDEST:
        lacking("Python newer than {}.{}".format(*OLDEST))
    info = check_installed(pythons()[newest], tmp_path, f"git+{repository.as_uri()}")
    assert info["python"].startswith("{}.{}.".format(*newest))
    assert info["core"] == "compiled"
