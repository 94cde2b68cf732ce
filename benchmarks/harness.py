"""Times suites of cases with each library in its own process, checks them, and makes tables."""

import multiprocessing
import os
import signal
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

OURS, REFERENCE = "Rushlight", "PyTorch"


@dataclass(frozen=True)
class Suite:
    """`calls(library, pattern)` yields (case, call). A call finishes, and returns its results."""

    libraries: tuple[str, ...]
    calls: Callable
    unit: str = "ms"
    rtol: float = 1e-4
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


def serve(name, library, pattern, pipe):
    """Name each case of the suite in module `name`, and then warm it up and time it when asked."""
    suite = __import__(name).SUITE
    for case, call in suite.calls(library, pattern):
        pipe.send(case)
        pipe.recv()
        sample, deadline = sample_of(call()), time.perf_counter() + 1
        for _ in range(suite.warm_calls):
            call()
            if time.perf_counter() > deadline:
                break
        pipe.send(sample)
        while seconds := pipe.recv():
            pipe.send(median_seconds(call, seconds))
    pipe.send(None)
    pipe.recv()


class Runner:
    """A library's own process. Out of its turn it is stopped, so that its threads cannot spin."""

    def __init__(self, name, library, pattern):
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(name, library, pattern, theirs))
        self.process.start()
        theirs.close()
        self.case = self._answer()

    def ask(self, message):
        os.kill(self.process.pid, signal.SIGCONT)
        self._pipe.send(message)
        return self._answer()

    def finish(self):
        os.kill(self.process.pid, signal.SIGCONT)
        self._pipe.send(None)
        self.process.join()

    def _answer(self):
        answer = self._pipe.recv()
        os.kill(self.process.pid, signal.SIGSTOP)
        return answer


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
    """Return {case: {library: seconds}}: for each, the median over its turns."""
    runners, times = {}, {}
    try:
        for library in suite.libraries:
            if library in (OURS, REFERENCE, *options.peers):
                runners[library] = Runner(name, library, options.only)
        while (case := runners[REFERENCE].case) is not None:
            print(f"{name}: {case}", file=sys.stderr)
            playing = {library: each for library, each in runners.items() if each.case == case}
            samples = {library: each.ask("warm up") for library, each in playing.items()}
            for library, sample in samples.items():
                check(library, case, sample, samples[REFERENCE], suite.rtol)
            seconds = options.seconds / options.turns
            turns = [[each.ask(seconds) for each in playing.values()] for _ in range(options.turns)]
            times[case] = dict(zip(playing, np.median(turns, 0).tolist(), strict=True))
            for each in playing.values():
                each.case = each.ask(0)
        for each in runners.values():
            each.finish()
    finally:
        for each in runners.values():
            each.process.kill()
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
