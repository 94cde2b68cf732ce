"""The whole programs' first calls, each in a new process whose kernel cache is empty."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time

import programs
from harness import OURS, REFERENCE, ratio
from statements import library_named

_ROUNDS, _CALLS = 2, 5


def measure(library, pattern):
    """Return the seconds to import and set up, and each call's seconds and kernels compiled."""
    started = time.perf_counter()
    compiled = getattr(library_named(library), "stats", None)
    ((_, call),) = programs.calls(library, pattern)
    setting_up, seconds, counts = time.perf_counter() - started, [], []
    for _ in range(_CALLS):
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
        counts.append(compiled()["kernels_compiled"] if compiled else 0)
    return setting_up, seconds, counts


def in_own_process(library, name):
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"RUSHLIGHT_CACHE_DIR": cache}
        command = [sys.executable, __file__, library, f"^{name}$"]
        return json.loads(subprocess.check_output(command, env=environment))


def table(pattern=""):
    rows = [
        "| In ms | Rushlight | PyTorch | vs PyTorch | From the shell | Kernels | Later |",
        "| --- | ---: | ---: | ---: | ---: | ---: | ---: |",
    ]
    gains = []
    for name in filter(re.compile(pattern).search, programs.NAMED):
        rounds = [
            [in_own_process(each, name) for each in (OURS, REFERENCE)] for _ in range(_ROUNDS)
        ]
        ours, theirs = (min(runs, key=lambda run: run[1][0]) for runs in zip(*rounds, strict=True))
        first, peer, counts = ours[1][0], theirs[1][0], ours[2]
        gains.append((peer / first, (theirs[0] + peer) / (ours[0] + first)))
        cells = [f"{1e3 * first:.0f}", f"{1e3 * peer:.0f}", *map(ratio, gains[-1])]
        rows.append(f"| {name} | {' | '.join(cells)} | {counts[0]} | {counts[-1] - counts[0]} |")
    means = [ratio(statistics.geometric_mean(each)) for each in zip(*gains, strict=True)]
    return "\n".join([*rows, f"| geometric mean |  |  | {' | '.join(means)} |  |  |"])


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
