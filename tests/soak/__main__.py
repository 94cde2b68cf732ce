"""Checks many random programs on all cores, and outlives the ones that crash or hang.

    PYTHONPATH=tests python -m soak [--start 0] [--stop 100000] [--jobs N] [--kind NAME]

A seed always gives the same program, so a run can go on from any seed. Each failure is printed with
its seed and a short script that repeats it.
"""

import argparse
import faulthandler
import gc
import multiprocessing
import multiprocessing.connection
import resource
import signal
import sys
import time
from collections import Counter, deque
from itertools import groupby

import torch
from tqdm import tqdm

import rushlight
from rushlight._core.settings import settings
from soak.checking import kernels_kept
from soak.guards import guarded
from soak.isolation import failure_in_child, failure_of, name_of_exit
from soak.programs import KINDS, ROUND, kind_of, program_for
from soak.shrinking import reproduction, shrink

_MOST_BYTES = 8 << 30  # For each process, so that a greedy program fails and the machine goes on.


def serve(connection):
    """Check each list of seeds that arrives, and answer for every seed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    faulthandler.enable()
    gc.freeze()  # Or each full collection walks all that the two libraries define.
    while True:
        for seed in connection.recv():
            started = time.process_time()
            failure = failure_of(program_for(seed))
            connection.send((failure, time.process_time() - started))


class Worker:
    """A process, and the seeds that it has yet to answer for."""

    def __init__(self):
        self.seeds = deque()
        self.connection, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("fork")
        self.process = context.Process(target=serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()


def outcomes(seeds, jobs):
    """Yield each seed with its failure, if any, and the processor time that it took."""
    waiting = deque([*alike] for _, alike in groupby(seeds, lambda seed: seed // ROUND))
    workers = [Worker() for _ in range(jobs)]
    while True:
        for worker in workers:
            if waiting and not worker.seeds:
                worker.seeds += waiting.popleft()
                worker.connection.send([*worker.seeds])
        if not (busy := {worker.connection: worker for worker in workers if worker.seeds}):
            return
        for worker in map(busy.get, multiprocessing.connection.wait(busy)):
            seed = worker.seeds.popleft()
            try:
                yield seed, *worker.connection.recv()
            except EOFError:
                worker.process.join()
                waiting.appendleft(worker.seeds)
                workers[workers.index(worker)] = Worker()
                yield seed, (name_of_exit(worker.process.exitcode),), 0


def report(seed, failure, shrinks):
    text, program = f"seed {seed}: " + "\n    ".join(failure), program_for(seed)
    if shrinks and failure[0] != "hang":
        program = shrink(
            program, lambda smaller: (failure_in_child(smaller) or [0])[0] == failure[0]
        )
        text += f"\n\n{reproduction(program)}"
    tqdm.write(text)
    sys.stdout.flush()


def main():
    parser = argparse.ArgumentParser(prog="soak", description=__doc__.splitlines()[0])
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--stop", type=int, default=100_000, help="the seed to stop before")
    parser.add_argument("--jobs", type=int, default=settings.threads, help="how many processes")
    parser.add_argument("--shrink", type=int, default=10, help="how many failures to shrink")
    parser.add_argument("--kind", choices=[each.name for each in KINDS], help="only these programs")
    options = parser.parse_args()
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    if not 0 <= allowed <= _MOST_BYTES:
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, ceiling))
    torch.set_num_threads(1)
    rushlight.set_num_threads(1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tqdm.monitor_interval = 0  # Its thread would be in the way of forking.
    seeds = range(options.start, options.stop)
    seeds = [seed for seed in seeds if options.kind in (None, kind_of(seed).name)]
    done, counts, seconds, failures = set(), Counter(), Counter(), Counter()
    results = tqdm(outcomes(seeds, options.jobs), total=len(seeds), mininterval=1)
    try:
        for seed, failure, taken in results:
            if failure:
                place = seed // ROUND, *failure[:2]  # A family often fails at the same line.
                failures[place] += 1
                if failures[place] == 1 or len(failure) == 1:
                    report(seed, failure, len(failures) <= options.shrink)
            done.add(seed)
            counts[kind_of(seed).name] += 1
            seconds[kind_of(seed).name] += taken
    except KeyboardInterrupt:
        print(f"Go on with --start {min(set(seeds) - done, default=options.stop)}")
    for kind, count in counts.items():
        print(f"{kind:10} {count:7,} programs, {1e3 * seconds[kind] / count:6.1f} ms each")
    print(f"{failures.total():,} of {len(done):,} programs failed")
    return int(bool(failures) or len(done) < len(seeds))


if __name__ == "__main__":
    with guarded(), kernels_kept():
        sys.exit(main())
