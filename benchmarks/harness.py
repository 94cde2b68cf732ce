"""Times suites of cases with each library in its own process, checks them, and makes tables."""

import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

OURS, REFERENCE = "Rushlight", "PyTorch"


@dataclass(frozen=True)
class Suite:
    """`calls(library, pattern)` yields (case, call). A call finishes, and returns its results."""

    libraries: tuple[str, ...]
    calls: Callable
    unit: str = "ms"
    rtol: float = 1e-4
    splits: int = 1  # Of each round, for a quick suite, so that the libraries alternate more.
    warm_calls: int = 1  # Small work is traced and compiled only once it has often been wanted.


def median_seconds(call, budget):
    """Time batches of about a millisecond, so that the clock's own cost does not count."""
    times, batch, deadline = [], 1, time.perf_counter() + budget
    while len(times) < 3 or time.perf_counter() < deadline:
        started = time.perf_counter()
        for _ in range(batch):
            call()
        times.append((time.perf_counter() - started) / batch)
        batch = max(1, min(int(1e-3 / times[-1]), 4 * batch))
    return statistics.median(times)


def sample_of(results):
    results = results if isinstance(results, tuple | list) else [results]
    flat = (
        np.array(each.clone() if hasattr(each, "clone") else each).reshape(-1) for each in results
    )
    return [each[:: len(each) // 4093 + 1].copy() for each in flat]


def measure(suite, library, pattern, seconds):
    """Return each case's time and a sample of its first results."""
    records = {}
    for case, call in suite.calls(library, pattern):
        sample = sample_of(call())
        deadline = time.perf_counter() + 1
        for _ in range(suite.warm_calls):
            call()
            if time.perf_counter() > deadline:
                break
        records[case] = median_seconds(call, seconds), sample
    return records


def in_own_process(name, library, pattern, seconds, **environment):
    """Run `measure` on the suite in module `name`; return its records and standard error."""
    with tempfile.TemporaryDirectory() as folder:
        records = Path(folder, "records")
        command = [sys.executable, __file__, name, library, pattern, str(seconds), records]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{library} failed:\n{done.stderr}")
        return pickle.loads(records.read_bytes()), done.stderr


def check(library, case, sample, expected, rtol):
    for ours, theirs in zip(sample, expected, strict=True):
        ours, theirs = ours.astype(np.complex128), theirs.astype(np.complex128)
        if "random" in case:  # The streams differ, so compare the distributions.
            ours, theirs = ([each.mean(), each.std()] for each in (ours, theirs))
            agrees = np.isclose(ours, theirs, atol=8 * theirs[1] / np.sqrt(len(sample[0])))
        else:
            scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
            close = 1e-2 if "float16" in case else rtol
            agrees = np.isclose(ours, theirs, rtol=close, atol=close / 10 * scale)
        # A peer that contracts multiply-adds may tip a count or a tie the other way.
        if agrees.mean() < (1 if library == OURS else 0.995):
            sys.exit(f"{library} disagrees with {REFERENCE} on {case}")


def compare(name, suite, options):
    """Return {case: {library: seconds}}: for each, the lowest of its rounds' medians."""
    libraries = [each for each in suite.libraries if each in (OURS, REFERENCE, *options.peers)]
    runs = {library: [] for library in libraries}
    for number in range(options.rounds * suite.splits):
        for library, rounds in runs.items():
            print(f"{name}, round {number + 1}: {library}", file=sys.stderr)
            seconds = options.seconds / suite.splits
            rounds.append(in_own_process(name, library, options.only, seconds)[0])
    times = {}
    for case, (_, expected) in runs[REFERENCE][0].items():
        times[case] = {}
        for library, rounds in runs.items():
            if case in rounds[0]:
                check(library, case, rounds[0][case][1], expected, suite.rtol)
                times[case][library] = min(records[case][0] for records in rounds)
    return times


def speedups(seconds):
    """Return the speed-ups over PyTorch and over the fastest peer."""
    fastest = min(time for library, time in seconds.items() if library != OURS)
    return seconds[REFERENCE] / seconds[OURS], fastest / seconds[OURS]


def ratio(gain):
    return f"{gain:.2f}x" if gain >= 1 else f"**{gain:.2f}x**"


def table(times, unit):
    """Return a Markdown table. A case that loses to any peer is in bold."""
    libraries = list(dict.fromkeys(library for seconds in times.values() for library in seconds))
    ratios = ["vs PyTorch", "vs fastest peer"][: len(libraries) - 1]
    rows = [[f"Case, in {unit}", *libraries, *ratios], ["---"] + ["---:"] * len(libraries + ratios)]
    scale = {"ms": 1e3, "us": 1e6}[unit]
    for case, seconds in times.items():
        cells = [
            f"{float(f'{scale * seconds[n]:.3g}'):g}" if n in seconds else "" for n in libraries
        ]
        gains = [ratio(gain) for gain in speedups(seconds)]
        rows.append(
            [case if "`" in case else case.replace("*", r"\*"), *cells, *gains[: len(ratios)]]
        )
    columns = zip(*map(speedups, times.values()), strict=True)
    means = [f"{statistics.geometric_mean(column):.2f}x" for column in columns]
    rows.append(["geometric mean", *[""] * len(libraries), *means[: len(ratios)]])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    module, library, pattern, budget, path = sys.argv[1:]
    found = measure(__import__(module).SUITE, library, pattern, float(budget))
    Path(path).write_bytes(pickle.dumps(found))
