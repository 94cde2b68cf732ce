"""The hand-written kernels compile with NVRTC, and give the CPU's results on the emulator."""

import pytest

import rushlight
from cuda.emulated import agree, assert_compiles, emulated, normal, whole
from quantized.samples import READ_ONLY, sample
from rushlight import bfloat16, float64, int8, int32, int64
from rushlight._kernel.gpu import routines
from rushlight.nn.functional import quantized_linear

SCHEMES = ["int8", "q8_0", "q4_0", "qint8", "quint8", *READ_ONLY]


def searched(rows, right):
    sequences = whole(*rows, 37).sort().values
    return rushlight.searchsorted(sequences, whole(*rows, 300, seed=1), right=right)


EXACT = {
    "short scans": lambda: [whole(7, 19).cumsum(dim) for dim in (0, 1)],
    "scans of rows": lambda: whole(9, 1001).cumsum(1),
    "a long scan": lambda: whole(70_001, dtype=int8).cumsum(0),
    "a misaligned scan": lambda: whole(9001, dtype=bfloat16)[1:].cumsum(0),
    "scans down columns": lambda: [whole(2, 999, width).cumsum(1) for width in (3, 40)],
    "scans in order": lambda: [normal(2, 3001, dtype=float64).cumsum(1), normal(70, 70).cumprod(1)],
    "running extremes": lambda: [*whole(9001, high=999).cummax(0), *whole(999, 40).cummin(0)],
    "positions": lambda: [(whole(count) > 3).nonzero() for count in (5, 40_003)],
    "selections": lambda: [(x := whole(20_001, dtype=t)[1:])[x > 3] for t in (int8, float64)],
    "rare selections": lambda: (x := whole(40_000, low=0, high=9999))[x == 7],
    "searches": lambda: [searched((), False), searched((5,), True)],
    "integer products": lambda: whole(30, 5, dtype=int32) @ whole(5, 1, dtype=int32),
}


@pytest.mark.parametrize("name", EXACT)
def test_routines(name):
    assert_compiles(agree(EXACT[name]).sources)


def test_long_sums_of_doubles_never_step_down():
    x = (normal(30_001, dtype=float64) * 20).exp()
    rushlight.evaluate(x)
    assert len(agree(lambda x: x.cumsum(0), x, rtol=1e-13, atol=0).calls[0].grids) == 3
    with emulated():
        totals = x.cuda().cumsum(0).cpu().numpy()
    assert (totals[1:] >= totals[:-1]).all()


@pytest.mark.parametrize("count", [1, 2, 3, 20_001])
def test_a_shuffle_in_parallel_gives_the_cpus_permutation(count):
    runner = agree(lambda: [rushlight.randperm(count) for _ in range(8 if count < 9 else 1)])
    assert runner.calls[-1].grids[-1].blocks == count // 256 + 1


def test_running_log_sums():
    assert_compiles(agree(lambda: normal(9001).logcumsumexp(0), rtol=1e-6, atol=1e-6).sources)


@pytest.mark.parametrize("name", ["a long scan", "selections", "searches"])
def test_any_routine_runs_with_a_task_to_a_thread(name, monkeypatch):
    monkeypatch.setattr(routines, "_PLANNERS", {})
    assert_compiles(agree(EXACT[name]).sources)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_quantized_elements_decode(scheme):
    q, rows = sample(scheme, 5, 512)[0], whole(4, dtype=int64, low=0, high=5)
    runner = agree(lambda q: [q * 2, q[:, 3:40].T + 1, q[rows], q[:, :500].amax(1)], q)
    assert_compiles(runner.sources)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_quantized_products(scheme):
    q = sample(scheme, 11, 768)[0]
    scale = float(q.abs().max())
    runner = agree(
        lambda q: [normal(rows, 768) @ q.T for rows in (1, 6)], q, rtol=0, atol=1e-4 * scale
    )
    assert [call.grids[0].blocks for call in runner.calls] == [2, 3]  # Eight warps each.
    assert_compiles(runner.sources)


@pytest.mark.parametrize("activations", ["float32", "int8"])
def test_quantized_rows_of_any_length(activations):
    def run(q):
        return quantized_linear(normal(2, 303, seed=1)[:, 1:302], q, activations=activations)

    runner = agree(run, rushlight.quantize(normal(9, 301), "int8"), rtol=0, atol=1e-4)
    assert_compiles(runner.sources)


def test_a_product_of_integers_is_one_plain_nest():
    runner = agree(lambda: whole(2, 40, 9, dtype=int32) @ whole(9, 64, dtype=int32, seed=1))
    assert len(runner.launches) == len(runner.calls) == 1


def test_a_thick_quantized_product_runs_as_it_is():
    q = rushlight.quantize(normal(24, 64), "q4_0")
    assert_compiles(agree(lambda q: normal(20, 64) @ q.T, q, rtol=0, atol=1e-4).sources)
