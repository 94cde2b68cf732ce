"""No op needs many times the memory of its operands and its result."""

import itertools
import tracemalloc

import pytest
import torch

import rushlight
from opinfo.driver import tensors_in
from rushlight._core.settings import counters
from support import both, from_torch, same, working_on

MB = 1 << 20


def peak_of(work):
    """Return the most that some work has at once: in the pool, and in NumPy's and Python's heap."""
    rushlight.evaluate(*tensors_in(work()))  # Compiling takes memory too.
    highest, counters.peak_bytes = counters.peak_bytes, 0
    rushlight.evaluate(rushlight.ones(MB, dtype=rushlight.uint8))
    before = counters.peak_bytes - MB
    tracemalloc.start()
    try:
        rushlight.evaluate(*tensors_in(work()))
        return counters.peak_bytes - before + tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        counters.peak_bytes = max(counters.peak_bytes, highest)


@working_on("cpu")  # Only its pool counts a peak.
def test_pdist_needs_only_its_result():
    x = rushlight.rand(7000, 32)
    assert 90 * MB < peak_of(lambda: rushlight.pdist(x)) < 105 * MB


# Each has the shape of `x`, and how many bytes it may take besides its result.
CALLS = {
    "lib.pdist(x.T * 2, 1)": ((3, 2000), MB),
    "lib.triu_indices(1500, 1500, 1)": ((), MB),
    "lib.tril_indices(3000, 500, dtype=lib.int32)": ((), MB),
    "F.adaptive_avg_pool1d(x, 333_334)": ((1, 1, 1_000_000), MB),
    "F.adaptive_max_pool1d(x, 777, True)": ((1, 1, 1_000_000), 2 * MB),
    "F.avg_pool1d(x, 3, 1, 1, count_include_pad=False)": ((1, 1, 1_000_000), 5 * MB),
    "lib.isin(x, x[:20])": ((1_000_000,), 5 * MB),
    "x.histogram(lib.arange(9) / 8)": ((1_000_000,), 5 * MB),
    "x.median(0).values": ((300, 20_000), 10 * MB),
    "x.nanmedian(2).values": ((3, 2000, 1000), 10 * MB),
    "x.kthvalue(5).values": ((2000, 3000), 10 * MB),
    "x.mode().values": ((2000, 3000), 40 * MB),
}


@pytest.mark.parametrize("call", CALLS)
def test_little_is_needed_on_the_way(call):
    def run(lib, x):
        return eval(call, {"lib": lib, "F": lib.nn.functional, "x": x})

    shape, allowed = CALLS[call]
    x = torch.rand(shape)
    nbytes = sum(each.nbytes for each in tensors_in(both(run, x)))
    with working_on("cpu"):
        ours = from_torch(x)
        assert peak_of(lambda: run(rushlight, ours)) < 1.15 * nbytes + allowed


@pytest.mark.parametrize("name", ["tril_indices", "triu_indices"])
def test_every_small_triangle(name):
    for sizes in itertools.product(range(5), range(5), range(-6, 7)):
        same(getattr(rushlight, name)(*sizes), getattr(torch, name)(*sizes))


def test_corners_of_huge_triangles():
    side = 10**12
    assert rushlight.triu_indices(side, side, side - 2).tolist() == [
        [0, 0, 1],
        [side - 2, side - 1, side - 1],
    ]
    assert rushlight.tril_indices(side, side, 1 - side).tolist() == [[side - 1], [0]]
    rows, columns = rushlight.tril_indices(3, 10**6, 10**6 - 3)[:, 10**6 - 3 :: 10**6 - 1]
    assert (rows.tolist(), columns.tolist()) == ([0, 1, 2], [10**6 - 3, 10**6 - 2, 10**6 - 2])


def test_every_small_adaptive_window():
    def pools(lib, x, size):
        layers = lib.nn.functional
        return layers.adaptive_avg_pool1d(x, size), layers.adaptive_max_pool1d(x, size, True)

    for old, new in itertools.product(range(1, 13), repeat=2):
        both(pools, torch.rand(2, old), new)
