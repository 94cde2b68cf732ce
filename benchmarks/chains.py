"""Times fused chains beside the peers, and prints the tables of docs/figures.md.

Each library gets its own process, in turn. Its results are forced, and checked against PyTorch's.
"""

import argparse
import importlib.metadata
import os
import pickle
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from libraries import LIBRARIES
from workloads import WORKLOADS

FIRST_RESULT = """
import {} as torch
x = torch.linspace(-4, 4, 2**20)
print((0.5 * x * (1 + torch.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))).sum().item())
"""


def median_seconds(call, budget):
    times, deadline = [], time.perf_counter() + budget
    while len(times) < 3 or time.perf_counter() < deadline:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def chosen_cases(pattern):
    for workload in WORKLOADS:
        for scale, size in zip(("cache", "memory"), workload.sizes, strict=True):
            if re.search(pattern, f"{workload.name} {scale}"):
                yield workload, scale, size


def measure(options):
    """Run in a library's own process: record each case's time and a sample of its results."""
    records = {}
    for workload, scale, size in chosen_cases(options.only):
        if call := LIBRARIES[options.library](workload, workload.inputs(size)):
            flat = (np.array(result).reshape(-1) for result in call())
            sample = [each[:: len(each) // 4093 + 1].copy() for each in flat]
            call()
            records[workload.name, scale] = median_seconds(call, options.seconds), sample
    options.records.write_bytes(pickle.dumps(records))


def in_own_process(library, options, folder, **environment):
    records = folder / "records"
    arguments = ["--library", library, "--records", records, "--only", options.only]
    command = [sys.executable, __file__, *arguments, "--seconds", str(options.seconds)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{library} failed:\n{done.stderr}")
    return pickle.loads(records.read_bytes()), done.stderr


def check(library, case, sample, expected):
    for ours, theirs in zip(sample, expected, strict=True):
        agrees = np.isclose(ours, theirs, rtol=1e-4, atol=1e-5 * np.abs(theirs).max())
        # A peer that contracts multiply-adds may tip a count or a tie the other way.
        if agrees.mean() < (1 if library == "Rushlight" else 0.995):
            sys.exit(f"{library} disagrees with PyTorch on {case}")


def print_speeds(runs):
    libraries = list(runs)
    print(f"| Case, in ms | {' | '.join(libraries)} | vs PyTorch | vs fastest peer |")
    print("| --- |" + " ---: |" * (len(libraries) + 2))
    ratios = []
    for case, expected in runs["PyTorch"][0].items():
        seconds = {}
        for library, rounds in runs.items():
            if case in rounds[0]:
                check(library, case, rounds[0][case][1], expected[1])
                seconds[library] = min(records[case][0] for records in rounds)
        fastest = min(time for library, time in seconds.items() if library != "Rushlight")
        ratios.append([peer / seconds["Rushlight"] for peer in (seconds["PyTorch"], fastest)])
        cells = [f"{1e3 * seconds[each]:.3g}" if each in seconds else "" for each in libraries]
        cells += [f"{ratio:.2f}x" for ratio in ratios[-1]]
        print(f"| {', '.join(case)} | {' | '.join(cells)} |")
    means = [f"**{statistics.geometric_mean(each):.2f}x**" for each in zip(*ratios, strict=True)]
    print(f"| **geometric mean** |{' |' * len(libraries)} {' | '.join(means)} |")


def first_result_seconds(library):
    with tempfile.TemporaryDirectory() as cache:
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", FIRST_RESULT.format(library)],
            env=os.environ | {"RUSHLIGHT_CACHE_DIR": cache},
            check=True,
            capture_output=True,
        )
        return time.perf_counter() - started


def print_latencies(options, folder):
    once = argparse.Namespace(only=options.only, seconds=0)
    cold = {"RUSHLIGHT_CACHE_DIR": str(folder / "empty"), "RUSHLIGHT_DEBUG": "1"}
    _, log = in_own_process("Rushlight", once, folder, **cold)
    times = [float(each) for each in re.findall(r"compiled a kernel in ([\d.]+) ms", log)]
    print(
        f"\nCompiling: {len(times)} kernels, median {statistics.median(times):.1f} ms, "
        f"longest {max(times):.1f} ms."
    )
    pairs = [[first_result_seconds(name) for name in ("rushlight", "torch")] for _ in range(7)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"A whole process, with an empty cache: {ours:.2f} s, against PyTorch's {theirs:.2f} s "
        f"({theirs / ours:.1f}x)."
    )


def print_machine():
    import llvmlite.binding as llvm

    packages = ("torch", "jax", "numpy", "numexpr", "llvmlite")
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    cores = f"{os.cpu_count()} cores of {llvm.get_host_cpu_name()}"
    print(f"{cores}, Python {platform.python_version()}, {versions}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the cases to run")
    parser.add_argument("--peers", nargs="*", choices=LIBRARIES, default=list(LIBRARIES))
    parser.add_argument("--seconds", type=float, default=0.3, help="for each case, in each round")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--library", help=argparse.SUPPRESS)
    parser.add_argument("--records", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.library:
        measure(options)
        return
    runs = {library: [] for library in ("Rushlight", "PyTorch", *options.peers)}
    with tempfile.TemporaryDirectory() as name:
        for number in range(options.rounds):
            for library, rounds in runs.items():
                print(f"round {number + 1}: {library}", file=sys.stderr)
                rounds.append(in_own_process(library, options, Path(name))[0])
        print_machine()
        print_speeds(runs)
        print_latencies(options, Path(name))


if __name__ == "__main__":
    main()
