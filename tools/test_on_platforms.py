"""Runs tests on AArch64 under QEMU, on Windows under Wine, and at each x86 vector width.

It runs on x86-64 Linux, and needs micromamba. What it fetches stays in build/portability.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from rushlight._backends.cpu.machine import host

ROOT = Path(__file__).resolve().parents[1]
HOME = ROOT / "build/portability"
EXPECTED = HOME / "expected.npz"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
VERSION = "{}.{}".format(*sys.version_info)  # The guests' too, so that they can use our bytecode.
WINE = Path("/usr/lib/wine")

PROGRAMS, SYSTEM = "portability/test_programs.py", "portability/test_system.py"
WITHOUT_PYTORCH = [PROGRAMS, SYSTEM, "kernel/test_matmul.py"]
# Replayed, the ops' examples run in kernels. The other examples would only test NumPy.
ON_ARM = [*WITHOUT_PYTORCH, "test_docstrings.py::test_examples_of_ops_hold_when_they_are_replayed"]
# Windows gets PyTorch too, but no suite that makes it raise from C++: that corrupts Wine's heap.
ON_WINDOWS = [*WITHOUT_PYTORCH, "data/test_processes.py", "files", "test_docstrings.py"]
NOT_UNDER_WINE = [
    # safetensors needs a DLL that Wine 8 lacks.
    "--ignore=tests/files/test_float8.py",
    "--ignore=tests/files/test_other_libraries.py",
    "--deselect=tests/data/test_processes.py::test_a_gpus_tensor_is_copied",  # It needs CuPy.
    "--deselect=tests/files/test_whole_modules.py::test_each_layer",  # It needs PyTorch's samples.
]
AT_EACH_WIDTH = [PROGRAMS, "kernel"]


def run(*command, **environment):
    subprocess.run(command, env=os.environ | environment, check=True, stdin=subprocess.DEVNULL)


def is_new(folder, *contents):
    """Say whether a folder has yet to be filled with these. If so, empty it."""
    mark = folder / "contents"
    if mark.exists() and mark.read_text() == repr(contents):
        return False
    shutil.rmtree(folder, ignore_errors=True)
    return True


def from_conda_forge(name, platform, *packages):
    if is_new(folder := HOME / name, *packages):
        if not shutil.which("micromamba"):
            sys.exit("The guests' Python comes from conda-forge: install micromamba.")
        options = [
            "--quiet",
            "--yes",
            "--no-pyc",
            "--channel=conda-forge",
            f"--platform={platform}",
        ]
        systems = {"CONDA_OVERRIDE_GLIBC": "2.34", "CONDA_OVERRIDE_WIN": "10"}
        run("micromamba", "create", *options, "--prefix", folder, *packages, **systems)
        (folder / "contents").write_text(repr(packages))
    return folder


def from_pypi(name, platforms, *requirements):
    if is_new(folder := HOME / name, VERSION, *requirements):
        options = ["--quiet", "--no-compile", "--no-warn-conflicts", "--only-binary=:all:"]
        options += [f"--platform={each}" for each in platforms]
        run(sys.executable, "-m", "pip", "install", *options, "--target", folder, *requirements)
        (folder / "contents").write_text(repr((VERSION, *requirements)))
    return folder


def passes(title, python, tests, options, **environment):
    """Run pytest with an empty cache of kernels."""
    print(f"== {title}", flush=True)
    command = [*python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "portability.plugin"]
    command += [f"--expected={EXPECTED.relative_to(ROOT)}", *options]
    command += ["-k", "not (test_example and interop)"]  # Those need Dask and Spark.
    command += [f"tests/{each}" for each in tests]
    with tempfile.TemporaryDirectory(dir=HOME) as cache:
        environment = os.environ | {"RUSHLIGHT_CACHE_DIR": cache} | environment
        # Python under Wine cannot start unless its streams are pipes.
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=ROOT, env=environment, **streams) as process:
            printed = b""
            while output := process.stdout.read1():
                printed += output
                sys.stdout.buffer.write(output)
                sys.stdout.flush()
    return process.returncode == 0 and b" passed" in printed  # Killed, Wine may exit with 0.


def short_share():
    return [PROGRAMS, SYSTEM], ["--noconftest", "-m", "short"]


def arm(is_short, tests):
    qemu = from_conda_forge("qemu", "linux-64", "qemu-execve-aarch64")
    python = from_conda_forge("arm", "linux-aarch64", f"python={VERSION}", "libstdcxx")
    platforms = [f"manylinux{glibc}_aarch64" for glibc in ("_2_28", "_2_27", "2014")]
    packages = from_pypi("arm-packages", platforms, *PROJECT["dependencies"], "pytest")
    # Emulated, compiling these would take longer than the short share does.
    sources = [python / f"lib/python{VERSION}", packages, ROOT / "src"]
    unused = "/(tests?|idlelib|lib2to3|lexers|scipy|site-packages/(pip|setuptools)|tkinter)/"
    run(sys.executable, "-m", "compileall", "-qq", "-x", unused, *sources)
    emulator = qemu / "bin/qemu-execve-aarch64"
    environment = {
        "PYTHONPATH": f"{ROOT}/src:{ROOT}/tests:{packages}",
        "QEMU_EXECVE": str(emulator),  # For child processes.
        "QEMU_LD_PREFIX": str(qemu / "aarch64-conda-linux-gnu/sysroot"),
    }
    shares = {"neoverse-n1": short_share() if is_short else (tests or ON_ARM, ["--noconftest"])}
    if not (is_short or tests):
        shares["cortex-a72"] = short_share()  # It lacks the dot product.
    command = emulator, python / f"bin/python{VERSION}"
    return [
        passes(f"AArch64, {cpu}", command, *share, QEMU_CPU=cpu, **environment)
        for cpu, share in shares.items()
    ]


def find_wine():
    if not (WINE / "wine64").exists():
        if os.geteuid() or not shutil.which("apt-get"):
            sys.exit(f"There is no {WINE / 'wine64'}: install Debian's or Ubuntu's wine64.")
        run("apt-get", "update", "-qq")
        options = "--yes", "-qq", "--no-install-recommends", "--option=Dpkg::Use-Pty=0"
        run("apt-get", "install", *options, "wine64", DEBIAN_FRONTEND="noninteractive")
    return WINE / "wine64"


def windows(is_short, tests):
    wine = find_wine()
    python = from_conda_forge("windows", "win-64", f"python={VERSION}")
    # Pip reads markers as on the host, so it does not see that pytest and tqdm need colorama.
    wanted = [*PROJECT["dependencies"], "pytest", "colorama"]
    folders = [ROOT / "src", ROOT / "tests", from_pypi("windows-packages", ["win_amd64"], *wanted)]
    share = short_share()
    if not is_short:
        (torch,) = (each for each in PROJECT["optional-dependencies"]["test"] if "torch=" in each)
        # For the same reason, it would look for PyTorch's CUDA libraries.
        peers = "filelock fsspec gguf jinja2 markupsafe mpmath<1.4 networkx psutil pyyaml sympy"
        folders.append(
            from_pypi("windows-peers", ["win_amd64"], "--no-deps", torch, *peers.split())
        )
        share = tests or ON_WINDOWS, NOT_UNDER_WINE
    environment = {
        "KMP_AFFINITY": "disabled",  # PyTorch's OpenMP would make a call that Wine lacks.
        "PYTHONPATH": ";".join(f"Z:{each}" for each in folders),
        "WINEDEBUG": "-all",
        # The real C library, and no .NET, browser or debugger to wait for.
        "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml,winedbg.exe=",
        "WINEPATH": f"Z:{python}/Library/bin",
        "WINEPREFIX": str(HOME / "wine"),
    }
    # Wine's services start here, or they would hold the tests' pipes open.
    (HOME / "wine").mkdir(exist_ok=True)
    # A run that was killed may have left its server, which serves as well.
    subprocess.run([WINE / "wineserver", "--persistent=60"], env=os.environ | environment)
    try:
        run(wine, "wineboot", **environment)
        return [passes("Windows", [wine, python / "python.exe"], *share, **environment)]
    finally:
        run(WINE / "wineserver", "--kill", **environment)


def x86(is_short, tests):
    tests, options = ([PROGRAMS], short_share()[1]) if is_short else (tests or AT_EACH_WIDTH, [])
    outcomes, path = [], f"{ROOT}/src:{ROOT}/tests"
    for bits in (128, 256, 512):
        if bits <= 8 * host().target.vector_bytes:
            title, given = f"x86-64, {bits} bits", [*options, f"--vector-bits={bits}"]
            outcomes.append(passes(title, [sys.executable], tests, given, PYTHONPATH=path))
    return outcomes


def main():
    systems = {each.__name__: each for each in (x86, windows, arm)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="run only the share that CI runs")
    parser.add_argument("--only", choices=systems, action="append", help="run only this system")
    parser.add_argument("tests", nargs="*", help="paths within tests/, in place of the broad share")
    options = parser.parse_args()
    HOME.mkdir(parents=True, exist_ok=True)
    run(sys.executable, ROOT / "tests/portability/programs.py", EXPECTED)
    chosen = options.only or systems
    failed = [name for name in chosen if not all(systems[name](options.short, options.tests))]
    sys.exit(f"Tests failed on: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
