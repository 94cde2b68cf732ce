"""Starts real ranks on this machine."""

import os
import re
import subprocess
import sys
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")
RUN = [sys.executable, "-m", "rushlight", "run"]


def launched(*command, cwd=None, **variables):
    environment = os.environ | {"UCX_TLS": "self,sm"} | variables
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600
    )


def assert_all_pass(program, *launcher, **options):
    done = launched(*launcher, PROGRAMS / program, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    checks = re.findall(r"^def (check_\w+)", (PROGRAMS / program).read_text(), re.MULTILINE)
    assert re.findall(r"passed (check_\w+)", done.stdout) == checks
