"""Runs the tests of the ops and then the benchmark on a GPU, from a plain checkout.

Arguments go to pytest, and then the benchmark is left out.
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
SUITES = [
    "tests/cuda/test_checks.py",
    "tests/cuda/test_devices.py",
    "tests/cuda/test_exchange.py",
    "tests/cuda/test_libraries.py",
    "tests/cuda/test_streams.py",
    "tests/ops",
    "tests/opinfo/test_opinfo.py",
    "tests/quantized",
]
# Compiling takes most of the time, so the tests run side by side. `-rfs` lists what is skipped.
OPTIONS = ["-q", "-rfs", "--device=cuda", "-n=logical", "--maxprocesses=16", "--dist=worksteal"]


def run(*arguments):
    paths = [str(ROOT / "src"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "OMP_NUM_THREADS": "1"}
    environment.setdefault("RUSHLIGHT_CACHE_DIR", str(ROOT / "build/kernels"))
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment).returncode


if __name__ == "__main__":
    status = run("-m", "pytest", *OPTIONS, *SUITES, *sys.argv[1:])
    sys.exit(status if sys.argv[1:] else run("benchmarks/gpu.py") or status)
