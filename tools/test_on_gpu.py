"""Runs the ordinary tests of the ops on a GPU, from a plain checkout. Arguments go to pytest."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
SUITES = [
    "tests/cuda/test_devices.py",
    "tests/cuda/test_exchange.py",
    "tests/cuda/test_libraries.py",
    "tests/cuda/test_streams.py",
    "tests/ops",
    "tests/opinfo/test_opinfo.py",
    "tests/quantized",
]

if __name__ == "__main__":
    paths = [str(ROOT / "src"), *filter(None, [os.environ.get("PYTHONPATH")])]
    command = [sys.executable, "-m", "pytest", "-q", "--device=cuda", *SUITES, *sys.argv[1:]]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    sys.exit(subprocess.run(command, cwd=ROOT, env=environment).returncode)
