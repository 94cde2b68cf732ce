"""Streams, events and pinned memory. The simulation runs work in the worst order that is legal."""

import gc
import random
import threading

import numpy as np
import pytest

import rushlight
from rushlight import cuda
from rushlight._core import gpus
from support import counting

pytestmark = pytest.mark.usefixtures("gpu")


def launched(number, count=100):
    x = rushlight.full((count,), float(number), device="cuda")
    rushlight.evaluate(x)
    return x


def only(tensor):
    (value,) = set(tensor.tolist())
    return value


def test_the_current_stream_nests_and_belongs_to_its_thread():
    default, outer, inner, seen = cuda.current_stream(), cuda.Stream(), cuda.Stream(priority=-1), []
    assert default is cuda.default_stream()
    with cuda.stream(outer):
        with pytest.raises(KeyError), inner:
            seen.append(cuda.current_stream())
            raise KeyError
        thread = threading.Thread(target=lambda: seen.append(cuda.current_stream()))
        thread.start()
        thread.join()
        seen.append(cuda.current_stream())
    assert [*seen, cuda.current_stream()] == [inner, default, outer, default]


@pytest.mark.parametrize(
    "wait",
    [
        cuda.Stream.synchronize,
        cuda.Stream.query,
        cuda.Stream.record_event,
        lambda stream: cuda.synchronize(),
        lambda stream: cuda.current_stream().wait_stream(stream),
    ],
)
def test_waiting_launches_what_was_recorded_for_the_stream(wait):
    x, side = launched(1), cuda.Stream()
    with counting() as grown, side:
        y = x * 2 + 1
    assert grown["kernels_run"] == 0
    with counting() as grown:
        wait(side)
    assert grown["kernels_run"] == 1
    assert (rushlight.explain(y), only(y)) == ("nothing is pending", 3)


def test_cupy_keeps_its_own_current_stream():
    theirs = gpus.module("cupy.cuda")
    try:
        (chosen := theirs.Stream(non_blocking=True)).use()
        assert only(launched(3).sort().values) == 3
        assert theirs.get_current_stream() is chosen
    finally:
        theirs.Stream.null.use()


def test_a_dropped_stream_leaves_its_free_memory_to_the_next():
    def reserved_after_work():
        with cuda.Stream(priority=-2):
            launched(1, 1 << 16)
        cuda.synchronize()
        gc.collect()
        return cuda.memory_reserved()

    first = reserved_after_work()
    assert reserved_after_work() <= first


def test_an_event_leaves_other_streams_work_pending():
    y = launched(1) * 2
    cuda.Stream().record_event().synchronize()
    assert "kernel 1 of 1" in rushlight.explain(y)


def test_a_read_follows_a_write_on_another_stream():
    with cuda.Stream():
        x, pending = launched(1), launched(2) * 2
    assert only(x + pending) == 5


@pytest.mark.parametrize(
    "overwrite",
    [lambda x: x[:50].fill_(9), lambda x: x.mul_(9), lambda x: x.copy_(rushlight.zeros(100))],
)
def test_a_write_follows_a_read_on_another_stream(overwrite):
    x = launched(1)
    with cuda.Stream():
        y = x + 1
        rushlight.evaluate(y)
    overwrite(x).cpu()
    assert only(y) == 2


@pytest.mark.parametrize(
    "read", [lambda x: x + 1, lambda x: x.cumsum(0)[1:2], lambda x: x[None, :2] @ x[:2, None]]
)
def test_memory_is_not_reused_while_another_stream_needs_it(read):
    x = launched(1)
    with cuda.Stream():
        y = read(x)
        rushlight.evaluate(y)
    del x
    assert [only(launched(9)) for _ in range(3)] == [9] * 3
    assert only(y.view(-1)) == 2


def test_a_bound_tensor_is_written_on_its_stream():
    x, out, side = launched(1), launched(0), cuda.Stream()
    assert x.stream is None
    assert x.set_stream(side) is x
    assert x.stream is x[1:].stream is side
    x += 1
    rushlight.mul(x, 3, out=out.set_stream(side))
    cuda.current_stream().synchronize()
    assert "kernel" in rushlight.explain(x)
    side.synchronize()
    assert rushlight.explain(x) == rushlight.explain(out) == "nothing is pending"
    assert ((x + 1).stream, only(x), only(out)) == (None, 2, 6)
    assert x.set_stream(None).stream is None
    with pytest.raises(RuntimeError, match="the stream is on cuda:0, but the tensor on cpu"):
        rushlight.ones(1).set_stream(side)
    with pytest.raises(TypeError, match="Stream"):
        x.set_stream(0)


def test_events_time_deferred_work():
    x, (start, end) = launched(1), (cuda.Event(enable_timing=True) for _ in range(2))
    with pytest.raises(ValueError, match="recorded"):
        start.elapsed_time(end)
    start.record()
    y = x * 2
    end.record()
    end.synchronize()
    assert end.query()
    assert start.elapsed_time(end) > 0
    assert only(y) == 2
    with pytest.raises(ValueError, match="enable_timing"):
        cuda.Event().elapsed_time(end)


def test_pinned_memory_stays_pinned():
    x = rushlight.arange(6.0).view(2, 3).T.pin_memory()
    assert x.pin_memory() is x
    assert x.mul_(2).is_pinned()
    assert x[1].is_pinned()
    assert not (x + 1).is_pinned()
    assert (x.is_cpu, x.stride(), x[1].tolist()) == (True, (1, 3), [2, 8])
    assert rushlight.zeros(2, pin_memory=True).is_pinned()


def test_an_upload_that_does_not_block_still_takes_the_values_at_the_call():
    host = rushlight.ones(100, pin_memory=True)
    with cuda.Stream():
        x = host.to("cuda", non_blocking=True)
        y = launched(0).copy_(rushlight.full((100,), 3.0).pin_memory(), non_blocking=True)
    rushlight.zeros(100, pin_memory=True)  # It must not get the temporary's memory.
    host.fill_(2)
    assert (only(x), only(y)) == (1, 3)


def test_a_download_that_does_not_block():
    host, side = rushlight.zeros(2, 100, pin_memory=True), cuda.Stream()
    array = host.numpy()
    with side:
        host[1].copy_(launched(2) * 2, non_blocking=True)
        fresh = launched(5).to("cpu", non_blocking=True)
    side.synchronize()
    assert array.sum(1).tolist() == [0, 400]
    assert (fresh.is_pinned(), only(fresh)) == (True, 5)
    assert only(launched(7).to("cpu", non_blocking=True) + 1) == 8


@pytest.mark.parametrize("seed", range(12))
def test_random_programs_over_three_streams_keep_their_order(seed):
    chance, streams = random.Random(seed), [cuda.default_stream(), cuda.Stream(), cuda.Stream()]
    arrays = [np.full(8, float(n), "f4") for n in range(4)]
    tensors = [rushlight.tensor(array, device="cuda") for array in arrays]
    for _ in range(80):
        a, b, c = (chance.randrange(4) for _ in range(3))
        with chance.choice(streams):
            action = chance.randrange(7)
            for each in (arrays, tensors):
                if action == 0:
                    each[a] = each[b] - each[c]
                elif action == 1:
                    each[a] -= each[b]
                elif action == 2:
                    each[a][2:6] = each[b][:4] + 1
            if action == 3:
                tensors[a] = tensors[a].to("cpu", non_blocking=True).cuda(non_blocking=True)
            elif action == 4:
                rushlight.evaluate(tensors[a], tensors[b])
            elif action == 5:
                chance.choice(streams).wait_stream(chance.choice(streams))
            elif action == 6 and not b:
                assert tensors[a].tolist() == arrays[a].tolist()
    cuda.synchronize()
    assert [each.tolist() for each in tensors] == [each.tolist() for each in arrays]
