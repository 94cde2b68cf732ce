"""Threads, signals and fork."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rushlight
from rushlight._dispatch import op
from rushlight._lazy.evaluate import evaluate
from support import run_python, switching_often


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


def test_eight_threads_read_one_pending_update():
    x = rushlight.zeros(1_000_000)
    for step in range(1, 20):
        x.add_(1)
        with ThreadPoolExecutor(8) as threads:
            assert set(threads.map(lambda n: x[n].item(), range(8))) == {step}


def test_a_value_that_was_overwritten_before_its_turn_is_not_run():
    """As when another thread asked for it. Its input's memory has gone to another result."""
    x = rushlight.arange(200_000.0)
    rushlight.evaluate(x)
    asked_for = x.add_(1)._storage.value
    y = x * 2
    x.zero_()
    rushlight.evaluate(y)
    evaluate([asked_for])
    assert y[:3].tolist() == [2, 4, 6]


READS = [
    rushlight.evaluate, repr, pickle.dumps, np.array, np.from_dlpack, rushlight.Tensor.data_ptr,
    lambda x: x[0, 0].item(), lambda x: x[0].tolist(), lambda x: x.sum().item(), lambda x: x @ x[0],
    lambda x: x.det(), lambda x: x[x > 0], lambda x: x.topk(2), lambda x: x.cumsum(0).numpy(),
]  # fmt: skip


@pytest.mark.parametrize("size", [4, 160])
@pytest.mark.parametrize("read", READS)
def test_a_thread_that_reads_a_tensor_does_no_harm_to_one_that_writes_it(read, size):
    x = rushlight.zeros(size, size)

    def write():
        for step in range(1, 200):
            twice = x.add_(1).neg_() * 2
            x.neg_()[step % 3 :] *= 1
            assert (twice.numpy() == -2 * step).all()

    with switching_often(1e-6), ThreadPoolExecutor(1) as other:
        work = other.submit(write)
        while not work.done():
            read(x)
    work.result()


@pytest.mark.parametrize("changes", [1, 2])
def test_a_layout_that_changes_under_an_op_does_not_spoil_its_later_calls(changes):
    racing = rushlight.ones(2, 3)

    @op
    def rows(x):
        if x is racing:
            other.submit(x.t_).result()
        count = x.shape[0]
        if x is racing and changes == 2:
            other.submit(x.t_).result()
        return rushlight.full((1,), count)

    with ThreadPoolExecutor(1) as other:
        for _ in range(20):
            racing = rushlight.ones(2, 3)
            assert rows(racing).item() == 3
    assert [rows(rushlight.ones(2, 3)).item() for _ in range(20)] == [2] * 20


def test_forks_while_another_thread_keeps_compiling(tmp_path):
    done = run_python(
        """
        import os, threading, warnings, rushlight
        warnings.simplefilter("ignore", DeprecationWarning)
        x = rushlight.arange(1_000_000)
        def compile_many():
            y = x
            for _ in range(12):
                (y := y ^ 1).max().item()
        (compiling := threading.Thread(target=compile_many)).start()
        for _ in range(4):
            if os.fork() == 0:
                os._exit(int((x * 3 - x).max().item() != 1_999_998))
            print(os.wait()[1], flush=True)
        compiling.join()
        """,
        RUSHLIGHT_NUM_THREADS="3",
        RUSHLIGHT_CACHE_DIR=str(tmp_path),
    )
    assert done.stdout == "0\n" * 4, done.stderr


def test_a_spawned_child_receives_a_pending_tensor():
    done = run_python("""
        import multiprocessing, operator, rushlight
        pending = rushlight.arange(1_000_000) * 2
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(operator.methodcaller("max"), [pending]).item())
    """)
    assert done.stdout == "1999998\n", done.stderr


def test_exit_while_a_daemon_thread_runs_kernels():
    done = run_python(
        """
        import atexit, threading, rushlight
        x, started = rushlight.ones(3_000_000), threading.Event()
        def work():
            while True:
                (x * 2).sum().item()
                started.set()
        atexit.register(lambda: print((x * 3).max().item()))
        threading.Thread(target=work, daemon=True).start()
        started.wait()
        """,
        RUSHLIGHT_NUM_THREADS="3",
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "3.0\n", "")


def test_an_op_does_not_wait_for_another_threads_kernel():
    """The long kernel is still running when the short work on other tensors has ended."""
    source = """
import threading, rushlight
x, y = rushlight.rand(2**20), rushlight.arange(100_000)
rushlight.evaluate(x, y)
before = rushlight.stats()["kernels_run"]
slow = threading.Thread(target=lambda: (x[:, None] * x).sin().sum().item(), daemon=True)
slow.start()
while rushlight.stats()["kernels_run"] == before:
    pass
assert (rushlight.ones(3) + 1).tolist() == [2, 2, 2]
assert (y * 2).sum().item() == 2 * y.sum().item() == 99_999 * 100_000
assert slow.is_alive()
print("done", flush=True)
import os; os._exit(0)
"""
    done = run_python(source)
    assert done.stdout == "done\n", done.stderr


class Source:
    """Hands its data over only once another thread has used tensors, as Dask's scheduler does."""

    def __init__(self, data):
        self.data = data

    def _wait_for_a_thread(self):
        with ThreadPoolExecutor(1) as pool:
            work = pool.submit(lambda: (rushlight.ones(100_000) * 2).sum().item())
            assert work.result(timeout=60) == 200_000


class ArraySource(Source):
    def __array__(self, dtype=None, copy=None):
        self._wait_for_a_thread()
        return np.asarray(self.data, dtype)


class SequenceSource(Source):
    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        self._wait_for_a_thread()
        return self.data[index]


class IndexSource(Source):
    def __index__(self):
        self._wait_for_a_thread()
        return self.data


@pytest.mark.parametrize(
    "use",
    [
        lambda: rushlight.as_tensor(ArraySource([1.0, 2.0])),
        lambda: rushlight.tensor(SequenceSource([1.0, 2.0])),
        lambda: rushlight.arange(3.0)[IndexSource(1) :],
        lambda: rushlight.tensor([0.0, 1.0]).apply_(lambda v: IndexSource(1).__index__() + v),
    ],
)
def test_the_users_code_inside_an_op_may_wait_for_another_thread(use):
    assert use().tolist() == [1, 2]
