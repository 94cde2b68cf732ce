"""Loaders with worker processes: their answers, their memory, and how they end."""

import gc
import multiprocessing
import os
import random
import signal
import socket
import sys
import threading
import time

import numpy as np
import psutil
import pytest
import torch

import rushlight
from rushlight.utils.data import TensorDataset, default_collate
from support import changed, counting

pytestmark = [
    pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:os.fork", "ignore:This process", "ignore:This DataLoader"),
]

LARGE = 1 << 15


class Made:
    """A dataset of what a function makes of each index."""

    def __init__(self, make, count=8):
        self.make, self.count = make, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.make(index)


def forked(dataset, batch_size=None, *, lib=rushlight, num_workers=2, **options):
    options |= {"num_workers": num_workers, "multiprocessing_context": "fork"}
    return lib.utils.data.DataLoader(dataset, batch_size, **options)


def filled(index):
    return rushlight.full((LARGE,), float(index))


def resources():
    process = psutil.Process()
    maps = [each for each in process.memory_maps(grouped=False) if "memfd:rushlight" in each.path]
    return process.num_fds(), len(process.children()), len(maps)


@pytest.fixture(autouse=True)
def nothing_is_left_behind():
    before = resources()
    yield
    if resources() != before:
        gc.collect()  # `pytest.raises` makes cycles.
    assert all(now <= then for now, then in zip(resources(), before, strict=True))


@pytest.mark.parametrize("options", [{}, {"drop_last": True}, {"persistent_workers": True}])
def test_uneven_streams_interleave_as_pytorchs_do(options):
    def passes(lib):
        class Shards(lib.utils.data.IterableDataset):
            def __iter__(self):
                worker = lib.utils.data.get_worker_info().id
                return iter(range(100 * worker, 100 * worker + [7, 0, 12][worker]))

        loader = forked(Shards(), 2, lib=lib, num_workers=3, **options)
        return [[batch.tolist() for batch in loader] for _ in range(2)]

    assert passes(rushlight) == passes(torch)


def test_workers_are_seeded_as_pytorchs_are(monkeypatch):
    def draws(lib):
        def draw(index):
            info = lib.utils.data.get_worker_info()
            seeds = info.id, info.num_workers, info.seed, lib.initial_seed(), info.dataset.first
            return *seeds, random.random(), np.random.rand(), lib.get_num_threads()

        def initialise(worker):
            lib.utils.data.get_worker_info().dataset.first = worker, random.random()

        return list(forked(Made(draw), lib=lib, worker_init_fn=initialise))

    theirs = draws(torch)
    monkeypatch.setattr("rushlight._data.iterators.draw_seed", lambda generator: theirs[0][2])
    assert draws(rushlight) == theirs


def test_the_generator_gives_each_pass_its_seed():
    def passes():
        generator = rushlight.Generator().manual_seed(5)
        loader = forked(Made(lambda _: rushlight.rand(()).item(), 2), generator=generator)
        return [*loader, *loader]

    first = passes()
    assert len(set(first)) == 4 and passes() == first


def test_order_is_kept_unless_it_is_waived():
    others_are_done = multiprocessing.get_context("fork").Event()

    def make(index):
        assert index or others_are_done.wait(60)
        return index

    batches = iter(forked(Made(make), in_order=False))
    early = [next(batches) for _ in range(6)]
    others_are_done.set()
    assert early + list(batches) == [1, 3, 4, 5, 6, 7, 0, 2]
    assert list(forked(Made(lambda n: time.sleep(0.02 * (n == 0)) or n))) == list(range(8))


def test_workers_keep_only_so_far_ahead():
    drawn = []
    batches = iter(
        forked(range(99), sampler=(drawn.append(n) or n for n in range(99)), prefetch_factor=3)
    )
    assert (len(drawn), next(batches), len(drawn)) == (6, 0, 7)


def test_persistent_workers_start_again_after_a_break():
    loader = forked(Made(lambda n: (os.getpid(), filled(n))), persistent_workers=True)
    first = next(iter(loader))
    for _ in range(2):
        batches = list(loader)
        assert [x.mean().item() for _, x in batches] == list(range(8))
        assert batches[0][0] == first[0] and not first[1].any()
    loader._iterator._shutdown_workers()
    assert next(iter(loader))[0] != first[0]


def test_long_messages_pass_both_ways():
    keys = [list(range(n, n + 200_000)) for n in range(3)]
    socket.setdefaulttimeout(5)
    try:
        assert (
            list(forked(range(10**6), 1, batch_sampler=keys, collate_fn=list, num_workers=1))
            == keys
        )
    finally:
        socket.setdefaulttimeout(None)


@pytest.mark.parametrize("size", [3, LARGE])
@pytest.mark.usefixtures("either_path")
def test_a_batch_arrives_whole(size):
    source = rushlight.arange(40.0 * size).view(40, size)

    def make(index):
        x = source[index] * 2
        parameter = rushlight.nn.Parameter(x.clone())
        quantized = rushlight.quantize(rushlight.ones(32 * size), "q8_0")
        return x, x[1:], source[index], source[:, index % size], parameter, quantized, x[:0]

    for index, batch in enumerate(forked(Made(make, 3), num_workers=1, collate_fn=lambda s: s)):
        for ours, expected in zip(batch, make(index), strict=True):
            assert (type(ours), ours.is_quantized) == (type(expected), expected.is_quantized)
            assert ours.requires_grad == expected.requires_grad
            assert ours.equal(expected) and not ours.is_shared()
        batch[0].zero_()
        assert not batch[1].any()


@pytest.mark.parametrize("dtype", ["bool", "int16", "bfloat16", "complex64"])
@pytest.mark.parametrize("kind", ["gathered", "stacked", "arrays"])
def test_large_batches_are_collated_rightly(kind, dtype):
    x = (rushlight.rand(100, 100, 7) * 3).long().to(getattr(rushlight, dtype)).permute(2, 1, 0)
    samples = {"gathered": TensorDataset(x), "stacked": [(row,) for row in x]}
    dataset = samples.get(kind) or [(row.numpy(),) for row in x]
    batches = [batch for (batch,) in forked(dataset, 4, num_workers=1)]
    assert rushlight.cat(batches).equal(x) and batches[0].is_contiguous()


@pytest.mark.parametrize("kind", ["gathered", "arrays", "pending"])
def test_a_batch_is_copied_once_and_fuses(kind):
    arrays = np.ones((12, 4 * LARGE), "float32")
    dataset = {
        "gathered": TensorDataset(rushlight.from_numpy(arrays)),
        "arrays": [(row,) for row in arrays],
        "pending": Made(lambda n: (rushlight.ones(4 * LARGE),), 12),
    }[kind]
    allocated = rushlight.tensor(-1).share_memory_()

    def watch(worker):
        def note():
            allocated.fill_(rushlight.stats()["bytes_allocated"] - before)

        before = rushlight.stats()["bytes_allocated"]
        multiprocessing.util.Finalize(None, note, exitpriority=0)

    with counting() as counts:
        batches = list(forked(dataset, 4, num_workers=1, worker_init_fn=watch))
    assert counts["bytes_allocated"] < LARGE and 0 <= allocated < LARGE
    with counting() as counts:
        assert (batches[0][0] * 2 + 1).max().item() == 3
    assert counts["kernels_run"] == 1


def test_slots_are_used_again_but_never_while_they_are_in_use():
    kept, most = [], 0
    for index, batch in enumerate(forked(Made(filled, 60))):
        if index % 15 == 0:
            kept.append([batch[5:], batch.numpy()[5:], batch * 1, np.from_dlpack(batch)][len(kept)])
            most = max(most, resources()[2])
    assert [float(each.mean()) for each in kept] == [0, 15, 30, 45] and most < 20


def test_keeping_every_batch_takes_few_descriptors():
    before, batches = resources()[0], iter(forked(Made(filled, 401), num_workers=1))
    kept = [next(batches) for _ in range(400)]
    assert resources()[0] < before + 150
    assert [each[-1].item() for each in kept] == list(range(400))


def test_a_worker_may_keep_and_change_its_batch():
    kept = []

    def collate(samples):
        kept.append(default_collate(samples))
        for each in kept[:-1]:
            each[:, 1:] = -1
        return kept[-1]

    batches = list(forked(Made(filled), 2, collate_fn=collate, num_workers=1))
    assert [each.mean().item() for each in batches] == [0.5, 2.5, 4.5, 6.5]


def test_a_fork_has_its_own_copy_of_a_batch():
    context, batches = multiprocessing.get_context("fork"), iter(forked(Made(filled, 30)))
    pair, has_moved_on = [next(batches), next(batches)], context.Event()

    def child():
        pair[0][0] = 99
        has_moved_on.wait(60)
        os._exit(int(pair[1].mean().item()))

    process = context.Process(target=child)
    process.start()
    del pair[1]
    assert [batch.mean().item() for batch in batches] == list(range(2, 30))
    has_moved_on.set()
    process.join()
    assert process.exitcode == 1 and not pair[0].any()


def test_shared_memory_stays_shared():
    x = rushlight.zeros(4, LARGE).share_memory_()
    for row in forked(Made(lambda n: x[n].add_(1), 4)):
        row += 1
    assert x.unique().tolist() == [2]


def test_a_pending_dataset_is_computed_before_the_fork():
    dataset = TensorDataset(rushlight.ones(4, LARGE) * 2)
    iter(forked(rushlight.utils.data.Subset(dataset, [0]), num_workers=1))
    assert rushlight.explain(dataset.tensors[0]) == "nothing is pending"


class Refusal(Exception):
    def __init__(self, code, reason):
        super().__init__(f"{code}: {reason}")
        self.code = code


def local_error():
    class Local(IndexError):
        pass

    return Local("nonsense")


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (ValueError("nonsense"), ValueError),
        (Refusal(3, "nonsense"), Refusal),
        (KeyError("nonsense"), KeyError),
        (FileNotFoundError(2, "nonsense"), FileNotFoundError),
        (UnicodeDecodeError("ascii", b"a", 0, 1, "nonsense"), UnicodeDecodeError),
        (ValueError("nonsense", threading.Lock()), ValueError),
        (local_error(), IndexError),
    ],
)
def test_an_exception_comes_back_in_its_turn(error, kind):
    def fail_at_one(index):
        if index == 1:
            raise error
        return index

    batches = iter(forked(Made(fail_at_one, 4)))
    assert next(batches) == 0
    with pytest.raises(kind, match=r"(?s)worker process 1\.\n.*in fail_at_one.*nonsense"):
        next(batches)
    assert list(batches) == [2, 3]


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (int, {"worker_init_fn": lambda worker: 1 / 0}, "Caught ZeroDivisionError"),
        (lambda index: threading.Lock(), {}, "cannot pickle"),
        (lambda index: os._exit(3), {}, "exited unexpectedly with exit code 3"),
        (lambda index: sys.exit(0), {}, "exited unexpectedly with exit code 0"),
        (lambda index: os.kill(os.getpid(), 9) if index else time.sleep(60), {}, "signal SIGKILL"),
        (lambda index: os._exit(4) if os.fork() else time.sleep(3) or os._exit(0), {}, "code 4"),
        (lambda index: time.sleep(60), {"timeout": 0.1}, "timed out after 0.1 seconds"),
    ],
)
def test_a_failure_is_an_error_and_no_hang(make, options, message):
    with pytest.raises(Exception, match=message):
        list(forked(Made(make), **options))


def test_an_iterator_never_ends_early_in_silence():
    batches = iter(forked(range(100)))
    batches._workers[1].kill()
    for message in ("SIGKILL", "workers have gone"):
        with pytest.raises(RuntimeError, match=message):
            list(batches)


def test_an_interrupt_ends_the_workers_and_the_loader_recovers():
    is_first = rushlight.tensor(True).share_memory_()

    def make(index):
        if is_first and index == 2:
            is_first.zero_()
            time.sleep(0.1)
            os.kill(os.getppid(), signal.SIGINT)
            time.sleep(60)
        return index

    loader, before = forked(Made(make), persistent_workers=True), resources()
    with pytest.raises(KeyboardInterrupt):
        list(loader)
    assert resources() == before and list(loader) == list(range(8))


def test_a_break_leaves_only_the_batch():
    gc.disable()
    try:
        descriptors, children, maps = resources()
        for batch in forked(Made(filled, 100)):
            if batch[0] == 3:
                break
        assert resources() == (descriptors, children, maps + 1)
    finally:
        gc.enable()
    assert batch.add_(1).mean() == 4


def test_forking_while_threads_are_at_work():
    stop, x = threading.Event(), rushlight.ones(1 << 18)

    def compute():
        while not stop.is_set():
            x.mul_(1).exp().sum().item()

    def load():
        for _ in range(3):
            loader = forked(Made(lambda n: filled(n) * x[:LARGE], 6), timeout=60)
            found.append([batch.mean().item() for batch in loader])

    found, loaders = [], [threading.Thread(target=load) for _ in range(2)]
    with changed(threads=2):
        for thread in [busy := threading.Thread(target=compute), *loaders]:
            thread.start()
        for thread in loaders:
            thread.join()
        stop.set()
        busy.join()
    assert found == [list(range(6))] * 6
