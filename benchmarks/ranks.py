"""Times two single-threaded ranks on this machine, beside PyTorch's `gloo` on loopback.

Each case ends with its results in memory, and is checked against PyTorch's.
"""

import argparse
import importlib
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness
import numpy as np
from harness import OURS, REFERENCE, check, sample_of

RANKS = 2
WARM_STEPS = 5


def finish(lib, *tensors):
    if lib.__name__ == "rushlight":
        lib.evaluate(*tensors)


def all_reduce(lib, rank, count, dtype):
    own = lib.from_numpy(np.random.default_rng(rank).random(count, np.float32)).to(dtype).clone()
    lib.distributed.all_reduce(own)
    first = own.float().clone()
    own.zero_()  # So that the sums stay finite.

    def call():
        lib.distributed.all_reduce(own)
        finish(lib, own)
        return first

    return call


def perceptron(nn, width):
    hidden = [layer for _ in range(2) for layer in (nn.Linear(width, width), nn.GELU())]
    return nn.Sequential(*hidden, nn.Linear(width, width))


def transformer(nn, width):
    layers = [nn.TransformerEncoderLayer(width, 4, 4 * width, 0, batch_first=True) for _ in "ab"]
    return nn.Sequential(*layers)


def training_step(lib, rank, build, shape):
    model, numbers = build(lib.nn, shape[-1]), np.random.default_rng(0)
    for each in model.parameters():
        each.data.copy_(lib.from_numpy(numbers.standard_normal(each.shape) / shape[-1] ** 0.5))
    x, y = lib.from_numpy(np.random.default_rng(rank).random((2, *shape), np.float32)).clone()
    shared = lib.nn.parallel.DistributedDataParallel(model)
    weights = [*model.parameters()]
    optimizer = lib.optim.SGD(shared.parameters(), 0.01, momentum=0.9)

    def call():
        optimizer.zero_grad()
        lib.nn.functional.mse_loss(shared(x), y).backward()
        optimizer.step()
        finish(lib, *weights)
        return weights[0].detach()

    return call


def cases(lib, rank):
    for count, size in (1, "4 B"), (1 << 14, "64 KB"), (1 << 18, "1 MB"), (1 << 24, "64 MB"):
        yield f"`all_reduce`, {size}", all_reduce(lib, rank, count, lib.float32)
    yield "`all_reduce`, 16 MB of bfloat16", all_reduce(lib, rank, 1 << 23, lib.bfloat16)
    for name, build, shape in [
        ("perceptron of 50 thousand weights", perceptron, (32, 128)),
        ("perceptron of 13 million weights", perceptron, (32, 2048)),
        ("transformer of 1.6 million weights", transformer, (8, 64, 256)),
    ]:
        yield f"step, {name}", training_step(lib, rank, build, shape)


def median_seconds(lib, call, budget):
    """The ranks must make the same number of calls, so rank 0's clock decides it."""
    for _ in range(WARM_STEPS):
        started = time.perf_counter()
        call()
    count = [max(5, int(budget / (time.perf_counter() - started)))]
    lib.distributed.broadcast_object_list(count, 0)
    times = []
    for _ in range(count[0]):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def as_rank(library, rank, folder, seconds):
    lib = importlib.import_module("rushlight" if library == OURS else "torch")
    lib.set_num_threads(1)
    lib.distributed.init_process_group("gloo", f"file://{folder}/meeting", None, RANKS, rank)
    records = {}
    for case, call in cases(lib, rank):
        sample = sample_of(call())
        records[case] = median_seconds(lib, call, seconds), sample
    lib.distributed.destroy_process_group()
    Path(folder, str(rank)).write_bytes(pickle.dumps(records))


def measure(library, seconds):
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    environment["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, __file__, f"--seconds={seconds}", "--as-rank", library, folder]
        ranks = [subprocess.Popen([*command, str(n)], env=environment) for n in range(RANKS)]
        while None in (codes := [rank.poll() for rank in ranks]) and not any(codes):
            time.sleep(0.2)
        if any(codes):
            for rank in ranks:
                rank.kill()
            sys.exit(f"{library} failed")
        return pickle.loads(Path(folder, "0").read_bytes())


def table(seconds=1.0):
    ours, theirs = measure(OURS, seconds), measure(REFERENCE, seconds)
    for case in ours:
        check(OURS, case, ours[case][1], theirs[case][1], 1e-4)
    return harness.table(
        {case: {OURS: ours[case][0], REFERENCE: theirs[case][0]} for case in ours}, "ms"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each case and library")
    parser.add_argument("--as-rank", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_rank:
        library, folder, rank = options.as_rank
        as_rank(library, int(rank), folder, options.seconds)
    else:
        print(table(options.seconds))
