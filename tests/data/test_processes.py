"""Whole programs with child processes, written for PyTorch and run under `rushlight run`."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import time

import numpy as np
import psutil
import pytest

import rushlight
from rushlight._core import segments
from support import run_python, switching_often

pytestmark = pytest.mark.filterwarnings("ignore:os.fork", "ignore:This process")
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
LARGE = 1 << 15


@pytest.fixture
def start(tmp_path):
    def start(source, *words):
        (path := tmp_path / "main.py").write_text(textwrap.dedent(source))
        command = [sys.executable, "-m", "rushlight", "run", path, *words]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, start_new_session=True, **pipes)

    return start


def succeeds(program):
    output, errors = program.communicate(timeout=120)
    assert (program.returncode, errors) == (0, "")
    return output


def through_a_pipe(thing):
    reader, writer = multiprocessing.Pipe()
    with reader, writer:
        writer.send(thing)
        return reader.recv()


@pytest.mark.parametrize("size", [4, LARGE])
@pytest.mark.usefixtures("either_path")
def test_sharing_keeps_values_views_and_earlier_reads(size):
    x = rushlight.arange(float(size)) + 1
    tail, earlier = x[1:], x * 2
    assert not x.is_shared() and tail.share_memory_() is tail
    address = x.data_ptr()
    for _ in range(4):
        x.share_memory_().mul_(2)
    assert x.is_shared() and x.storage().is_shared() and x.data_ptr() == address
    assert (tail[0].item(), earlier[1].item()) == (32, 4)
    assert not any(each.is_shared() for each in (x.clone(), pickle.loads(pickle.dumps(x))))
    with rushlight.fuse():
        assert x.zero_().is_shared()
    assert x.data_ptr() == address and not x.any()


def test_sharing_parts_a_tensor_from_its_array():
    array = np.zeros(2)
    assert rushlight.from_numpy(array).share_memory_().add_(1).tolist() == [1, 1]
    assert not array.any() and rushlight.zeros(0).share_memory_().is_shared()


def test_what_cannot_be_shared():
    with pytest.raises(RuntimeError, match="meta"):
        rushlight.zeros(2, device="meta").share_memory_()
    with pytest.raises(RuntimeError, match="cannot grow"):
        rushlight.zeros(2).share_memory_().resize_(3)
    assert through_a_pipe(rushlight.zeros(2, device="meta")).is_meta


@pytest.mark.usefixtures("gpu")
def test_a_gpus_tensor_is_copied():
    x = rushlight.ones(2, device="cuda")
    with pytest.warns(UserWarning, match="get copies"):
        assert not x.share_memory_().is_shared()
    assert through_a_pipe(x).is_cuda and through_a_pipe(x).tolist() == [1, 1]


@posix
def test_systems_without_memfd_share_too(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    x = rushlight.zeros(2).share_memory_()
    rushlight.multiprocessing.start_processes(lambda _: x.add_(1), start_method="fork")
    assert x.tolist() == [1, 1]


def test_more_than_the_machine_has_is_refused(monkeypatch):
    monkeypatch.setattr(segments, "memory_ceiling", lambda: 1 << 20)
    with pytest.raises(MemoryError, match="cannot share"):
        rushlight.zeros(1 << 25).share_memory_()


def test_a_queue_may_share_a_tensor_while_it_is_written():
    queue = multiprocessing.Queue()
    with switching_often():
        for size in [4, LARGE] * 10:
            queue.put(x := rushlight.zeros(size))
            count = 0
            while not x.is_shared():
                count += 1
                assert x.add_(1).mean().item() == count
            assert queue.get(timeout=60).is_set_to(x) and x.mean().item() == count


@pytest.mark.parametrize("first", ["rushlight", "multiprocessing.util"])
def test_the_standard_module_shares_whichever_is_imported_first(first):
    done = run_python(f"""
        import {first}
        import rushlight
        from multiprocessing.reduction import ForkingPickler
        x = rushlight.ones(2)
        assert ForkingPickler.loads(ForkingPickler.dumps(x)).is_set_to(x) and x.is_shared()
    """)
    assert done.returncode == 0, done.stderr


EVERYTHING = """
    import sys
    import torch
    import torch.multiprocessing as mp
    import torch.utils.data
    from torch.multiprocessing.spawn import ProcessRaisedException
    from torch.utils.data._utils.collate import default_collate
    from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter
    from torch.utils.data.datapipes.iter.combinatorics import ShufflerIterDataPipe

    class Image(torch.Tensor):
        pass

    class Counted(torch.utils.data.TensorDataset):
        def __getitem__(self, index):
            with self.count.get_lock():
                self.count.value += 1
            return super().__getitem__(index)

    def train(rank, model, inbox, outbox):
        assert type(model.weight) is torch.nn.Parameter and model.weight.requires_grad
        assert not model.bias.requires_grad
        with torch.no_grad():
            model.weight[rank] = rank + 1
        whole, view, image, quantized = inbox.get()
        assert view.untyped_storage() is whole.untyped_storage() and type(image) is Image
        view[rank] = image[rank] = 7
        quantized[32 * rank : 32 * rank + 32] = 0
        outbox.put((rank, view, torch.full((3,), rank)))

    if __name__ == "__main__":
        method = sys.argv[1]
        context = mp.get_context(method)
        model = torch.nn.Linear(1, 2).share_memory()
        inbox, outbox = context.Queue(), context.Queue()
        model.bias.requires_grad = False
        whole, wide = torch.zeros(100_000), torch.zeros(100_000).as_subclass(Image)
        quantized = torch.quantize(torch.ones(96), "q8_0")
        for _ in range(2):
            inbox.put((whole, whole[10:12], wide[20:22].as_subclass(Image), quantized))
        assert callable(mp.spawn)
        mp.start_processes(train, (model, inbox, outbox), 2, start_method=method)
        assert model.weight.tolist() == [[1], [2]] and quantized.count_nonzero() == 32
        assert whole.nonzero().tolist() == [[10], [11]] and wide.nonzero().tolist() == [[20], [21]]
        for _ in range(2):  # Their senders have exited.
            rank, view, made = outbox.get()
            assert view.is_set_to(whole[10:12]) and made.tolist() == [rank] * 3

        dataset = Counted(torch.rand(6, 20_000), torch.arange(6))
        dataset.count = context.Value("i")
        loader = torch.utils.data.DataLoader(
            dataset, 2, num_workers=1, multiprocessing_context=method, persistent_workers=True
        )
        for _ in range(2):
            assert torch.cat([x for x, _ in loader]).equal(dataset.tensors[0])
        assert dataset.count.value == 12
        assert type(loader._iterator) is _MultiProcessingDataLoaderIter
"""


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_childs_writes_are_seen_and_its_batches_arrive(start, method):
    succeeds(start(EVERYTHING, method))


def test_a_worker_that_cannot_start_is_an_error(start):
    program = start("""
        import torch
        dataset = list(range(500_000))
        list(torch.utils.data.DataLoader(dataset, num_workers=1, multiprocessing_context="spawn"))
    """)
    assert "exited unexpectedly with exit code 1" in program.communicate(timeout=120)[1]


@posix
def test_limits_are_raised_or_named(start):
    output = succeeds(
        start("""
        import multiprocessing, resource, torch
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 1000))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert sum(pool.map(torch.neg, list(map(torch.ones, [1] * 200)))).item() == -200
        try:
            kept = [torch.ones(1).share_memory_() for _ in range(1000)]
        except RuntimeError as error:
            print(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))  # As if the memory were full.
        try:
            list(torch.utils.data.DataLoader([torch.ones(100_000)], num_workers=1))
        except RuntimeError as error:
            print(error)
    """)
    )
    assert "ulimit -n" in output and "bytes of shared memory: File too large" in output


def running_in_session(session):
    for process in psutil.process_iter():
        with contextlib.suppress(ProcessLookupError, psutil.NoSuchProcess):
            if os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE:
                return True
    return False


@posix
@pytest.mark.parametrize("ending", ["exit", "interrupt", "kill"])
def test_no_process_outlives_the_program(start, ending):
    program = start(
        """
        import sys, time, torch, torch.multiprocessing as mp
        from torch.utils.data import DataLoader
        mp.set_start_method("fork")
        mp.start_processes(lambda _, q: q.put(torch.ones(1)), [mp.Queue()], start_method="fork")
        idle = iter(DataLoader([torch.ones(100_000)], num_workers=1, persistent_workers=True))
        if sys.argv[1] != "exit":
            wait = lambda _: print("waiting", flush=True) or time.sleep(600)
            busy = iter(DataLoader([0], num_workers=1, collate_fn=wait))
            mp.start_processes(wait, start_method="fork")
        """,
        ending,
    )
    if ending != "exit":
        assert len(program.stdout.read(16)) == 16
        os.killpg(program.pid, signal.SIGINT) if ending == "interrupt" else program.kill()
    errors = program.communicate(timeout=60)[1]
    assert errors.count("Traceback") == (ending == "interrupt"), errors
    deadline = time.monotonic() + 30
    while running_in_session(program.pid):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@posix
@pytest.mark.parametrize(
    ("fail", "message", "details"),
    [
        (lambda: 1 / 0, "(?s)Process 1 terminated with.*ZeroDivisionError", {}),
        (lambda: {}["k" * 200_000], "KeyError", {}),
        (lambda: sys.exit(3), "exit code 3", {"exit_code": 3, "signal_name": None}),
        (lambda: os.kill(os.getpid(), 9), "SIGKILL", {"exit_code": -9, "signal_name": "SIGKILL"}),
    ],
)
def test_processes_fail_together(fail, message, details):
    mp = rushlight.multiprocessing
    group = mp.start_processes(
        lambda rank: fail() if rank else signal.pause(), nprocs=2, join=False, start_method="fork"
    )
    kind = mp.ProcessExitedException if details else mp.ProcessRaisedException
    with pytest.raises(kind, match=message) as caught:
        group.join()
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.error_index, error.error_pid) == (1, group.pids()[1])
    assert details.items() <= vars(error).items()
    assert not any(each.is_alive() for each in group.processes)


def test_the_standard_names_and_the_strategies():
    mp = rushlight.multiprocessing
    assert all(
        getattr(mp, name) == getattr(multiprocessing, name) for name in multiprocessing.__all__
    )
    for strategy in ("file_system", "file_descriptor"):
        mp.set_sharing_strategy(strategy)
        assert (
            mp.get_sharing_strategy() == strategy and through_a_pipe(rushlight.ones(1)).is_shared()
        )
    with pytest.raises(AssertionError, match="file_system"):
        mp.set_sharing_strategy("pigeon")
