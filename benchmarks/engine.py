"""Figures of the engine itself: compiling, starting, bandwidth, and sharing one thread pool."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from harness import median_seconds

FIRST_RESULT = """
import {} as torch
x = torch.linspace(-4, 4, 2**20)
print((0.5 * x * (1 + torch.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))).sum().item())
"""
EACH_CHAIN = "import chains\nfor _, call in chains.SUITE.calls('Rushlight', ''): call()"
ACROSS_THE_THRESHOLD = ["x + y", "x.exp()", "x.sum()", "x.amax(1)", "(x * y + 1).tanh()"]


def compile_times():
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"RUSHLIGHT_CACHE_DIR": cache, "RUSHLIGHT_DEBUG": "1"}
        command, folder = [sys.executable, "-c", EACH_CHAIN], os.path.dirname(__file__)
        log = subprocess.check_output(
            command, cwd=folder, env=environment, stderr=subprocess.STDOUT, text=True
        )
    return [float(each) for each in re.findall(r"compiled a kernel in ([\d.]+) ms", log)]


def compiling():
    times = [*map(min, compile_times(), compile_times())]
    figure = f"median {statistics.median(times):.1f} ms, longest {max(times):.0f} ms"
    return f"compiling each of the chains' {len(times)} kernels", figure


def first_result():
    def seconds(library):
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", FIRST_RESULT.format(library)]
            environment = os.environ | {"RUSHLIGHT_CACHE_DIR": cache}
            started = time.perf_counter()
            subprocess.run(command, env=environment, check=True, capture_output=True)
            return time.perf_counter() - started

    pairs = [[seconds(library) for library in ("rushlight", "torch")] for _ in range(5)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    figure = f"{ours:.2f} s against PyTorch's {theirs:.2f} s: {theirs / ours:.1f}x"
    return "a whole process, from import to a fused result, with an empty cache", figure


def seconds_of(function):
    import rushlight

    rushlight.evaluate(function())
    return median_seconds(lambda: rushlight.evaluate(function()), 0.5)


def bandwidth():
    import rushlight

    x, y, z = (rushlight.rand(8192, 8192) for _ in range(3))
    rushlight.evaluate(x, y, z)
    moved = {"x.clone()": 2, "x * y + z": 4, "x.mul_(1.0)": 2, "x.sum()": 1, "x.sum(0)": 1}
    scope = {"x": x, "y": y, "z": z}
    rates = {k: n * x.nbytes / seconds_of(eval(f"lambda: {k}", scope)) for k, n in moved.items()}
    copy = rates.pop("x.clone()")
    shares = ", ".join(f"`{source}` {rate / copy:.0%}" for source, rate in rates.items())
    return f"bandwidth on 256 MB operands, as a share of a copy's {copy / 1e9:.0f} GB/s", shares


def alternation():
    import rushlight

    a, x = rushlight.rand(512, 512), rushlight.rand(2**21)
    rushlight.evaluate(a, x)
    steps = (lambda: a @ a, lambda: (x * x + 1).tanh())
    calls = (*steps, lambda: [step() for step in steps][-1])
    *each, together = map(min, *([seconds_of(call) for call in calls] for _ in range(2)))
    apart = sum(each)
    return (
        "a matrix product and a fused kernel in turn",
        f"{together / apart:.0%} of their separate times",
    )


def threshold():
    """Compare the time per element just below the size at which work is deferred, and at it."""
    import rushlight

    steps = {}
    for source in ACROSS_THE_THRESHOLD:
        times = []
        for rows in (4095, 4096):
            x, y = rushlight.rand(rows, 4), rushlight.rand(rows, 4)
            call = eval(f"lambda: {source}", {"x": x, "y": y})
            times.append(min(seconds_of(call) for _ in range(2)))
        steps[source] = times[1] / times[0]
    shown = ", ".join(f"`{source}` {step:.2f}x" for source, step in steps.items())
    return "the step in time at 16,384 elements", shown


def two_threads():
    import rushlight

    def work(x):
        for _ in range(20):
            (x.sin() * x.exp()).sum().item()

    def seconds(count):
        started = time.perf_counter()
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(work, inputs))
        return time.perf_counter() - started

    inputs, usual = [rushlight.rand(2**22) for _ in range(2)], rushlight.get_num_threads()
    rushlight.evaluate(*inputs)
    rushlight.set_num_threads(1)
    one, two = map(min, *([seconds(1), seconds(2)] for _ in range(5)))
    rushlight.set_num_threads(usual)
    return "two Python threads on large ops, with one worker each", f"{one / two:.2f}x one thread"


def table():
    figures = compiling, first_result, bandwidth, alternation, threshold, two_threads
    rows = [figure() for figure in figures]
    return "\n".join(
        f"| {what} | {figure} |" for what, figure in [("What", "Figure"), ("---", "---"), *rows]
    )
