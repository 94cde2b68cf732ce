"""Runs tests on a copy of the core that is built with AddressSanitizer. It needs Linux and GCC.

The sanitizer sees the core's own reads and writes, and each Python object as a block of its own.
It does not see those of generated kernels. Other arguments go to pytest.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
COPY = ROOT / "build" / "sanitized"
REPORTS = COPY / "reports"
FLAGS = "-O0 -fsanitize=address"  # Optimising takes several times as long.
# Python frees little at exit, and an allocation that is too large must fail as it usually does.
OPTIONS = f"detect_leaks=0:allocator_may_return_null=1:log_path={REPORTS / 'process'}"
SUITES = [
    "autograd",
    "engine",
    "func",
    "interop",
    "ops",
    "optim",
    "quantized",
    "soak",
    "faults/test_deep_graphs.py",
    "faults/test_interrupted_training.py",
    "faults/test_interrupts.py",
    "faults/test_limits.py",
]


def build():
    """Copies keep their times, so only what has changed is built again."""
    shutil.rmtree(COPY / "src", ignore_errors=True)
    shutil.copytree(ROOT / "src", COPY / "src", ignore=shutil.ignore_patterns("*.so"))
    if (ROOT / "build/c").exists():
        shutil.copytree(ROOT / "build/c", COPY / "build/c", dirs_exist_ok=True)
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy2(ROOT / name, COPY)
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(command, cwd=COPY, env=os.environ | {"CFLAGS": FLAGS}, check=True)


def sanitized_environment():
    """The sanitizer wraps C++'s `throw`, so it must find that library at the start."""
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    return os.environ | {
        "ASAN_OPTIONS": OPTIONS,
        "LD_PRELOAD": " ".join(libraries),
        "PYTHONMALLOC": "malloc",
        "PYTHONPATH": str(COPY / "src"),
    }


def check_that_the_copy_runs(environment):
    source = "from rushlight._core import native; print(native.__file__)"
    found = subprocess.check_output([sys.executable, "-c", source], env=environment, text=True)
    path = Path(found.strip())
    if not (path.is_relative_to(COPY) and b"__asan_init" in path.read_bytes()):
        sys.exit(f"The core that runs is {path}, which was not built with the sanitizer.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", default="10", help="run one test in so many")
    parser.add_argument("--suites", nargs="+", default=SUITES, help="paths under tests/")
    options, for_pytest = parser.parse_known_args()
    build()
    shutil.rmtree(REPORTS, ignore_errors=True)
    REPORTS.mkdir()
    check_that_the_copy_runs(environment := sanitized_environment())
    paths = [f"tests/{suite}" for suite in options.suites]
    command = [sys.executable, "-m", "pytest", "-q", *paths, "--share", options.share, *for_pytest]
    status = subprocess.run(command, cwd=ROOT, env=environment).returncode
    reports = [path.read_text() for path in sorted(REPORTS.iterdir())]
    errors = [report for report in reports if "ERROR: AddressSanitizer" in report]
    print(*errors, f"The sanitizer found errors in {len(errors)} processes.", sep="\n")
    return status or bool(errors)


if __name__ == "__main__":
    sys.exit(main())
