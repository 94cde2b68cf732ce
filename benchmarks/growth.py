"""Measures how time and memory grow with the size of a tensor, a program and a model.

Each case runs in a process of its own, with an empty kernel cache. Memory is the resident set.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import median_seconds

import rushlight
from rushlight import nn

MEGABYTE = 2**20
USUAL_SIZE = 2**22
SIZED = {
    "tanh-GELU": lambda x: 0.5 * x * (1 + (0.79788456 * (x + 0.044715 * x * x * x)).tanh()),
    "sum": lambda x: x.sum(),
    "softmax, rows of 1,024": lambda x: x.view(-1, 1024).softmax(1),
    "cumsum": lambda x: x.cumsum(0),
    "masked selection": lambda x: x[x > 0.5],
    "product with a 256 x 256 matrix": lambda x: x.view(-1, 256) @ x[: 256 * 256].view(256, 256),
}
CHEAP_OPS = (rushlight.add, rushlight.sub, rushlight.mul, rushlight.bitwise_xor)
USUAL_MODEL = {"batch": 8, "depth": 2, "sequence length": 128}


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def sized(name, size):
    """Return the seconds for a call, and the most that its buffers held, the input included."""
    rushlight.evaluate(x := rushlight.rand(size))
    seconds = median_seconds(lambda: rushlight.evaluate(SIZED[name](x)), 1.0)
    return seconds, rushlight.stats()["peak_bytes"]


def marks(step, count):
    """Return the seconds so far and the resident bytes, after a tenth, a half and all the steps."""
    found, started = [], time.perf_counter()
    for number in range(1, count + 1):
        step(number)
        if number in (count // 10, count // 2, count):
            found.append((time.perf_counter() - started, resident_bytes()))
    return found


def loop(size, count):
    x = rushlight.zeros(size)
    found = marks(lambda number: x.add_(1), count)
    assert x.min().item() == x.max().item() == count
    return found


def logging_loop(size, count):
    """Nothing reads the losses until the end, as in most programs that record them."""
    weights, target, losses = rushlight.ones(size), rushlight.zeros(size), []

    def step(number):
        nonlocal weights
        gradient = weights - target
        weights = weights - gradient / count
        losses.append((gradient * gradient).mean())

    found = marks(step, count)
    assert abs(losses[-1].item() - (1 - 1 / count) ** (2 * count - 2)) < 1e-3
    return found


def kernels(count):
    """The digits of a step's number choose its ops, so that no two steps share a kernel."""
    rushlight.evaluate(x := rushlight.ones(20_000, dtype=rushlight.int32))

    def step(number):
        y = x
        while number:
            number, digit = divmod(number, len(CHEAP_OPS))
            y = CHEAP_OPS[digit](y, x)
        rushlight.evaluate(y)

    found = marks(step, count)
    assert rushlight.stats()["kernels_compiled"] >= count
    return found


def training_step(batch, depth, length):
    """Return a step's seconds and kernels, and the peak in megabytes above the import's."""
    imported = resident_bytes()
    layer = nn.TransformerEncoderLayer(128, 4, 512, 0.0, "gelu", batch_first=True)
    embed, stack = nn.Embedding(1000, 128), nn.TransformerEncoder(layer, depth)
    model = nn.ModuleList([embed, stack, head := nn.Linear(128, 1000)])
    optimizer = rushlight.optim.AdamW(model.parameters())
    tokens = rushlight.randint(1000, (batch, length + 1))
    mask = nn.Transformer.generate_square_subsequent_mask(length)
    seconds = []
    for _ in range(6):
        started, before = time.perf_counter(), rushlight.stats()["kernels_run"]
        optimizer.zero_grad()
        logits = head(stack(embed(tokens[:, :-1]), mask, is_causal=True))
        nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten()).backward()
        del logits
        optimizer.step()
        seconds.append(time.perf_counter() - started)
    count = rushlight.stats()["kernels_run"] - before
    peak = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return statistics.median(seconds[3:]), (peak - imported) / MEGABYTE, count


def in_own_process(function, *arguments):
    command = [sys.executable, __file__, "--case", json.dumps([function.__name__, *arguments])]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"RUSHLIGHT_CACHE_DIR": folder}
        return json.loads(subprocess.check_output(command, env=environment))


def size_rows(size):
    yield f"| On float32 | {size:,} elements | Ten times as many | Time | Memory |"
    yield "| --- | ---: | ---: | ---: | ---: |"
    for name in SIZED:
        usual, large = (in_own_process(sized, name, n) for n in (size, 10 * size))
        cells = [f"{1e3 * seconds:.1f} ms, {n / MEGABYTE:.0f} MB" for seconds, n in (usual, large)]
        cells += [f"{after / before:.1f}x" for before, after in zip(usual, large, strict=True)]
        yield f"| {name} | {' | '.join(cells)} |"


def length_rows(steps, kernel_count):
    cases = {
        f"{steps:,} steps of `x.add_(1)` on {n:,} elements": (loop, n, steps) for n in (16, 20_000)
    }
    for size, count in ((10**4, 20_000), (10**5, 20_000), (10**7, 1000)):
        cases[f"{count:,} steps that log a loss, on {size:,} elements"] = logging_loop, size, count
    if kernel_count:
        cases[f"{kernel_count:,} distinct kernels"] = kernels, kernel_count
    yield "| Time so far, and resident memory | After a tenth | After half | At the end |"
    yield "| --- | ---: | ---: | ---: |"
    for name, case in cases.items():
        cells = [f"{seconds:.1f} s, {n / MEGABYTE:.0f} MB" for seconds, n in in_own_process(*case)]
        yield f"| {name} | {' | '.join(cells)} |"


def training_rows():
    yield "| A Transformer's training step | Time | Peak above the import | Kernels |"
    yield "| --- | ---: | ---: | ---: |"
    usual = seconds, peak, count = in_own_process(training_step, *USUAL_MODEL.values())
    name = ", ".join(f"{name} {size}" for name, size in USUAL_MODEL.items())
    yield f"| {name} | {1e3 * seconds:.0f} ms | {peak:.0f} MB | {count:,} |"
    for name, size in USUAL_MODEL.items():
        sizes = USUAL_MODEL | {name: 10 * size}
        large = seconds, peak, count = in_own_process(training_step, *sizes.values())
        texts = f"{1e3 * seconds:,.0f} ms", f"{peak:.0f} MB", f"{count:,}"
        cells = [f"{text}, {a / b:.1f}x" for text, a, b in zip(texts, large, usual, strict=True)]
        yield f"| {name} {10 * size:,} | {' | '.join(cells)} |"


def table(size=USUAL_SIZE, steps=1_000_000, kernel_count=0):
    return "\n".join(
        [*size_rows(size), "", *length_rows(steps, kernel_count), "", *training_rows()]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=USUAL_SIZE, help="a multiple of 65,536")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--kernels", type=int, default=0, help="20000 takes some minutes")
    parser.add_argument("--case", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.case:
        print(json.dumps(globals()[options.case[0]](*options.case[1:])))
    else:
        print(table(options.size, options.steps, options.kernels))
