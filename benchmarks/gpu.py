"""Times work on a GPU: fused chains, and a transformer's training step.

The chains are beside PyTorch, torch.compile and a plain copy, and the step beside eager PyTorch.
It runs from a plain checkout, with CuPy and PyTorch installed.
"""

import argparse
import functools
import gc
import math
import os
import re
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "src"))
os.environ.setdefault("RUSHLIGHT_CACHE_DIR", str(Path(__file__).parents[1] / "build/kernels"))

import torch
from chains import as_tuple, torch_namespace
from gpu_training import GPT2, TINY, training_step
from harness import OURS, REFERENCE, check
from workloads import WORKLOADS, five_steps, mandelbrot

import rushlight

COMPILED = "torch.compile"
GOALS = {REFERENCE: 3.0, COMPILED: 1.0, "copy": 0.85}
QUADRATIC = ("n-body", "3x3 blur", "RGB to grey")  # Their work grows as the square of their size.
COMPUTE_BOUND = ("Black-Scholes", "nearest centroid", "n-body", "Mandelbrot")
# For each type of training, how far apart the libraries' first losses may be, relative to them.
PRECISIONS = {"float32": 1e-4, "bfloat16": 1e-2, "float16": 2e-3}
CALLS_IN_A_BATCH = 10
SAMPLES = 4093


def median_seconds(call, synchronize, budget):
    """Time batches of calls by the wall clock, so that Python's share counts."""
    times, deadline = [], time.perf_counter() + budget
    while len(times) < 3 or time.perf_counter() < deadline:
        synchronize()
        started = time.perf_counter()
        for _ in range(CALLS_IN_A_BATCH):
            call()
        synchronize()
        times.append((time.perf_counter() - started) / CALLS_IN_A_BATCH)
    return statistics.median(times)


def sample_of(results):
    flat = (each.reshape(-1) for each in results)
    return [each[:: len(each) // SAMPLES + 1].clone().cpu().numpy() for each in flat]


def prepared(library, workload):
    """Return a library's module, and its form of a workload."""
    module = rushlight if library == OURS else torch
    function = functools.partial(workload.function, torch_namespace(module))
    if library == COMPILED:
        torch.compiler.reset()
        if workload.function is mandelbrot:  # All its steps take minutes to compile.
            function = functools.partial(function, advance=torch.compile(five_steps, dynamic=False))
        else:
            function = torch.compile(function, dynamic=False)
    return module, function


def measure(library, workload, arrays, options):
    """Return the time of a call, a sample of its first results, and the least that it must move."""
    module, function = prepared(library, workload)
    device = "cuda" if module is rushlight else options.peer_device
    inputs = [module.tensor(array, device=device) for array in arrays]

    def call():
        results = as_tuple(function(*inputs))
        if module is rushlight:
            rushlight.evaluate(*results)
        return results

    first = call()
    sample, nbytes = sample_of(first), sum(each.nbytes for each in (*inputs, *first))
    del first
    synchronize = module.cuda.synchronize if device == "cuda" else lambda: None
    return median_seconds(call, synchronize, options.seconds), sample, nbytes


def copy_bandwidth(options):
    """Return the bytes read and written in a second by PyTorch's copy, which is CUDA's own."""
    source = torch.ones(max(int((1 << 24) * options.scale), 1), device=options.peer_device)
    target = torch.empty_like(source)
    synchronize = torch.cuda.synchronize if source.is_cuda else lambda: None
    seconds = median_seconds(lambda: target.copy_(source), synchronize, options.seconds)
    return 2 * source.nbytes / seconds


def size_for(workload, scale):
    """Scale the CPU's larger size, to a multiple of what its inputs are shaped by."""
    if workload.name in QUADRATIC:
        return max(int(workload.sizes[1] * math.sqrt(scale)), 8)
    return max(int(workload.sizes[1] * scale) // 1024, 1) * 1024


def row(workload, bandwidth, options):
    arrays, found = workload.inputs(size_for(workload, options.scale)), {}
    for library in (REFERENCE, OURS, *[COMPILED] * options.compile):
        found[library] = measure(library, workload, arrays, options)
        check(library, workload.name, found[library][1], found[REFERENCE][1], 1e-4)
        rushlight.cuda.empty_cache()
        torch.cuda.empty_cache()
    seconds, _, nbytes = found[OURS]
    ratios = {library: found[library][0] / seconds for library in found if library != OURS}
    if workload.name not in COMPUTE_BOUND:
        ratios["copy"] = nbytes / seconds / bandwidth

    def cell(peer):
        if peer not in ratios:
            return ""
        text = f"{ratios[peer]:.0%}" if peer == "copy" else f"{ratios[peer]:.2f}x"
        return f"**{text}**" if ratios[peer] < GOALS[peer] else text

    return f"| {workload.name} | {1e3 * seconds:.3g} | {' | '.join(map(cell, GOALS))} |"


def measure_step(module, precision, options):
    """Return the time of a step, and the first losses. Those steps also compile and trace."""
    device = "cuda" if module is rushlight else options.peer_device
    step = training_step(module, device, TINY if options.tiny else GPT2, precision)
    losses = [step().item() for _ in range(4)]
    synchronize = module.cuda.synchronize if device == "cuda" else lambda: None
    return median_seconds(step, synchronize, options.seconds), losses


def training_row(precision, options):
    found = []
    for module in rushlight, torch:
        gc.collect()
        rushlight.cuda.empty_cache()
        torch.cuda.empty_cache()
        found.append(measure_step(module, precision, options))
    (seconds, losses), (their_seconds, expected) = found
    torch.testing.assert_close(losses, expected, rtol=PRECISIONS[precision], atol=0)
    ratio = f"{their_seconds / seconds:.2f}x"
    cell = f"**{ratio}**" if their_seconds < seconds else ratio
    return f"| training in {precision} | {1e3 * seconds:.3g} | {cell} |"


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the rows' names")
    parser.add_argument("--scale", type=float, default=8, help="times the CPU suite's larger work")
    parser.add_argument("--seconds", type=float, default=1, help="for each measurement")
    parser.add_argument("--tiny", action="store_true", help="train a toy in place of GPT-2")
    parser.add_argument("--no-compile", dest="compile", action="store_false")
    parser.add_argument("--peer-device", default="cuda", help="where PyTorch runs")
    options = parser.parse_args(arguments)
    name, bandwidth = rushlight.cuda.get_device_name(), copy_bandwidth(options)
    print(f"{name}: a copy moves {bandwidth / 1e9:.0f} GB/s. Bold figures miss their goal.\n")
    print("| Chain | ms | vs PyTorch (3x) | vs torch.compile (1x) | of a copy's rate (85%) |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for workload in WORKLOADS:
        if re.search(options.only, workload.name):
            print(row(workload, bandwidth, options), flush=True)
    print("\n| Step | ms | vs eager PyTorch (1x) |\n| --- | ---: | ---: |")
    for precision in PRECISIONS:
        if re.search(options.only, f"training in {precision}"):
            print(training_row(precision, options), flush=True)


if __name__ == "__main__":
    main()
