"""Deferred work is bounded, without anyone calling `evaluate`."""

import json

import pytest

import rushlight
from rushlight._backends.cpu.memory import BufferPool
from rushlight._core.settings import counters
from rushlight._lazy import bounds
from support import counting, run_python

MEGABYTE = 2**20


def peak_bytes_of(source):
    done = run_python(f"import json, rushlight\n{source}\nprint(json.dumps(rushlight.stats()))")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["peak_bytes"]


def test_a_hundred_thousand_steps():
    x = rushlight.zeros(5000)
    with counting() as grown:
        for _ in range(100_000):
            x = x + 1
        assert x.min().item() == x.max().item() == 100_000
    assert grown["kernels_compiled"] <= 8
    assert grown["kernels_run"] < 1000


def test_coupled_state_is_not_recomputed():
    position, speed = rushlight.zeros(5000), rushlight.ones(5000)
    with counting() as grown:
        for _ in range(2000):
            speed = speed + 1
            position += speed
        assert position[7].item() == sum(range(2, 2002))
    assert grown["kernels_run"] < 100


def test_a_long_loop_is_cut_into_equal_pieces():
    x, y = rushlight.zeros(70_000), rushlight.ones(70_000)
    with counting() as grown:
        for _ in range(1000):
            x, y = (x + y) * 2 - x - y + 1 - y, (y * 3 - 1).abs().sqrt().floor()
        assert x.min().item() == x.max().item() == 1000
    assert grown["kernels_compiled"] <= 6


def test_a_loop_that_runs_again_compiles_nothing_new(tmp_path):
    source = """
import rushlight
x = rushlight.rand(100_000)
for _ in range(3):
    before, y = rushlight.stats()["kernels_compiled"], rushlight.zeros_like(x)
    for k in range(1, 200):
        y += (k * x).sin() / k
    y.sum().item()
    print(rushlight.stats()["kernels_compiled"] - before)
"""
    first, *later = run_python(source, RUSHLIGHT_CACHE_DIR=str(tmp_path)).stdout.split()
    assert int(first) <= 4 and later == ["0", "0"]


def test_a_cut_does_not_store_a_broadcast():
    source = """
x = rushlight.rand(2000, 3)
for _ in range(150):
    apart = x[:, None] - x
    x = x + (apart.abs().clamp(0, 1) * 2 + 1 - apart * apart).mean(1) * 1e-3
x.sum().item()
"""
    assert peak_bytes_of(source) < 8 * MEGABYTE


def test_an_accumulator_does_not_keep_its_inputs():
    source = """
import numpy
total = rushlight.zeros(2**21)
for _ in range(120):
    total = total + rushlight.tensor(numpy.ones(2**21, "float32"))
assert total[0].item() == 120
"""
    assert peak_bytes_of(source) < 160 * MEGABYTE


def test_unread_results_do_not_keep_their_inputs():
    source = """
import numpy
sums = [rushlight.tensor(numpy.full(2**21, n, "float32")).mean() for n in range(120)]
assert [each.item() for each in sums] == list(range(120))
"""
    assert peak_bytes_of(source) < 160 * MEGABYTE


LOGGING_LOOPS = {
    "a loss": "g = w - target; w = w - 0.1 * g; log.append((g * g).mean())",
    "a loss, in place": "g = w - target; w -= 0.1 * g; log.append((g * g).mean())",
    "a loss before the update": "log.append(((w - target) ** 2).sum()); w = w * 0.99",
    "a running total": "g = w - target; w = w - 0.1 * g; log = [sum(log) + (g * g).mean()]",
    "some sums": "g = w - target; w = w - 0.1 * g; log.append((g * g).view(8, -1).sum(1))",
    "one element": "w = w - 0.1 * (w - target); log.append(w[0].clone())",
}


@pytest.mark.parametrize("body", LOGGING_LOOPS.values(), ids=LOGGING_LOOPS)
@pytest.mark.parametrize(("size", "steps"), [(20_000, 4000), (2**22, 100)])
def test_a_loop_that_logs_holds_little_more_than_an_eager_one(body, size, steps):
    source = f"""
w, target, log = rushlight.rand({size}), rushlight.rand({size}), []
for _ in range({steps}):
    {body}
assert all(each.isfinite().all() for each in log)
"""
    eager = 6 * 4 * size
    assert peak_bytes_of(source) < eager + 100 * MEGABYTE


def test_unread_results_are_run_before_there_are_too_many():
    x = rushlight.rand(20_000)
    with counting() as grown:
        log = [(x * step).max() for step in range(12_000)]
    assert grown["kernels_run"] > 0
    assert len(bounds.pending_nodes()) < 2 * bounds.MOST_PENDING_VALUES
    assert log[-1].item() == (x.max() * 11_999).item()


def test_a_stencil_loop_holds_few_buffers():
    source = """
x = rushlight.rand(2**21)
for _ in range(200):
    x = (x.roll(1) + x + x.roll(-1)) / 3
x.sum().item()
"""
    assert peak_bytes_of(source) < 64 * MEGABYTE


@pytest.mark.parametrize("steps", [10, 60])
def test_a_stencil_loop_in_place_runs_a_stretch_at_a_time(steps):
    source = f"""
rushlight.evaluate(x := rushlight.ones(2048, 2048).T)
for _ in range({steps}):
    x.add_(x.roll(1, 1)).mul_(0.5)
assert x.mean().item() == 1
"""
    assert peak_bytes_of(source) <= bounds.MOST_HELD_BYTES + 48 * MEGABYTE


def test_dead_readers_are_forgotten():
    weights = rushlight.rand(5000)
    rushlight.evaluate(weights)
    for _ in range(5000):
        weights * 2
    assert len(weights._storage.value.readers or ()) < 100


def test_a_transforms_result_counts_for_as_long_as_it_is_held():
    start = "x = rushlight.ones(1, 1027, dtype=rushlight.complex64).expand(128, 1027)\n"
    kept = peak_bytes_of(start + "rows = [rushlight.fft.fft(x)[0] for _ in range(8)]")
    dropped = peak_bytes_of(start + "for _ in range(8): rushlight.fft.fft(x)")
    assert (kept // MEGABYTE, dropped // MEGABYTE) == (8, 1)


def test_a_larger_idle_buffer_is_used_again_and_counts_as_what_was_asked_for(monkeypatch):
    monkeypatch.setattr(counters, "peak_bytes", 0)
    pool = BufferPool()
    first = pool.allocate(96 * MEGABYTE).ctypes.data
    smaller = pool.allocate(64 * MEGABYTE)
    assert smaller.ctypes.data == first
    assert (pool.live_bytes, pool.idle_bytes) == (64 * MEGABYTE, 32 * MEGABYTE)
    del smaller
    pool.trim(0)
    assert (pool.live_bytes, pool.idle_bytes) == (0, 0)
