"""Threads, signals and fork."""

from concurrent.futures import ThreadPoolExecutor

import rushlight
from support import run_python


def test_eight_threads_share_a_pending_tensor():
    shared = rushlight.arange(200_000) * 3

    def work(number):
        own = rushlight.zeros(200_000, dtype=rushlight.int64)
        for _ in range(30):
            own += shared + number
            own[number] += 1
        return own.sum().item()

    with ThreadPoolExecutor(8) as threads:
        totals = list(threads.map(work, range(8)))
    assert totals == [30 * (3 * sum(range(200_000)) + 200_000 * n + 1) for n in range(8)]


def test_a_forked_child_has_its_own_workers():
    done = run_python(
        """
        import os, threading, rushlight
        x = rushlight.arange(3_000_000)
        expected = (x * 2).sum().item()
        pending = (x * 4).sum()
        compiling = threading.Thread(target=lambda: (x.sin() * x.cos()).sum().item())
        compiling.start()
        child = os.fork()
        if child == 0:
            os._exit(int(pending.item() != 2 * expected or (x + x - 0).sum().item() != expected))
        compiling.join()
        print(os.waitpid(child, 0)[1], pending.item() == 2 * expected)
    """,
        RUSHLIGHT_NUM_THREADS="3",
    )
    assert done.stdout == "0 True\n", done.stderr


def test_an_interrupted_write_happens_exactly_once():
    done = run_python("""
        import random, signal, rushlight
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        x = rushlight.zeros(1_000_000)
        rushlight.evaluate(x.add_(1))
        rushlight.evaluate(x.add_(1))
        interrupted = 0
        for step in range(3, 600):
            x.add_(1)
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 2e-4))
                rushlight.evaluate(x)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                interrupted += 1
            assert x.min().item() == x.max().item() == step
        print(interrupted > 10)
    """)
    assert done.stdout == "True\n", done.stderr


def test_exit_with_work_pending_and_workers_awake():
    done = run_python(
        """
        import rushlight
        x = rushlight.ones(3_000_000)
        pending = x.exp()
        print((x * 2).sum().item())
    """,
        RUSHLIGHT_NUM_THREADS="4",
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "6000000.0\n", "")


def test_an_impossible_allocation_raises_and_the_process_goes_on():
    done = run_python("""
        import rushlight
        x = rushlight.ones(100_000)
        try:
            rushlight.evaluate(x[:, None, None] + x[:, None] + x)
        except MemoryError as error:
            print(error)
        print(x.sum().item())
    """)
    assert done.stdout.startswith("cannot allocate") and done.stdout.endswith("100000.0\n")
