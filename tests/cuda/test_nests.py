"""Each shape of fused kernel compiles with NVRTC, and gives the CPU's results on the emulator."""

import re

import numpy as np
import pytest

import rushlight
from cuda.emulated import agree, assert_compiles, emulated, normal, whole
from cuda.emulator import emulator
from rushlight import bfloat16, float16, float64, int8, int32, int64, uint8
from rushlight._schedule.gpu import freeze, sharing
from rushlight.nn import functional
from support import Placement

CLOSE = {"rtol": 1e-5, "atol": 1e-5}


def positive(*shape):
    return whole(*shape, dtype=int64, low=0, high=shape[-1], seed=1)


def with_nans(*shape):
    x = whole(*shape, low=-999, high=999)
    return rushlight.where(x == 998, rushlight.nan, x)


def stencil():
    x = normal(40, 64)
    return x[1:-1, 2:] + x[1:-1, :-2] + x[2:, 1:-1] - x[:-2, 1:-1]


def several_depths():
    scale = (normal(40, 1) * 3).exp()
    return scale * normal(40, 36), scale


def row_statistics():
    x = whole(37, 200)
    top = x.amax(1, keepdim=True)
    return x - top, top, x.sum(1, keepdim=True)


def nearest():
    points, centres = whole(300, 1, 12), whole(1, 9, 12, seed=1)
    return (points - centres).square().sum(2).argmin(1)


EXACT = {
    "one element": lambda: normal() * 3,
    "flat": lambda: [normal(count) * 2 + 1 for count in (2, 4, 1023, 1025, 1031, 2051)],
    "flat with two inputs": lambda: normal(2051) + normal(2051, seed=1),
    "scalars too large": lambda: normal(99) * 1e300 + 1e-50,
    "halves": lambda: [normal(1001, dtype=float16) * 0.3, whole(1001, dtype=bfloat16) / 7],
    "bytes and doubles": lambda: [whole(999, dtype=int8) * 50, normal(99, dtype=float64) / 3],
    "mixed widths": lambda: whole(1001, dtype=uint8) / 7 > normal(1001, dtype=float64),
    "misaligned": lambda: [normal(1030)[start:] + 1 for start in (1, 2, 3)],
    "misaligned bytes": lambda: [whole(999, dtype=int8)[start:] + 1 for start in (1, 2)],
    "reversed and stepped": lambda: normal(999)[::-1][:200] + normal(1000)[::5],
    "broadcast": lambda: normal(7, 1, 20) * normal(9, 1) + normal(20),
    "odd rows": lambda: normal(33, 37) + normal(37),
    "ragged rows": lambda: normal(33, 40)[:, :37] * normal(33, 1),
    "pixels": lambda: whole(30, 41, 3, dtype=uint8) * normal(3),
    "planes to pixels": lambda: normal(3, 1001).T.contiguous(),
    "complex": lambda: normal(500, 2).view(rushlight.complex64) * (1 + 2j),
    "transposed": lambda: [normal(72, 100).T.contiguous(), normal(33, 33).T + normal(33, 33)],
    "permuted": lambda: whole(3, 40, 5, 48, dtype=int8).permute(0, 3, 2, 1).contiguous(),
    "stencil": stencil,
    "positions": lambda: rushlight.arange(3000).view(30, 100).T % 7,
    "several depths": several_depths,
    "whole sums": lambda: [whole(count).sum() for count in (5, 9, 1000, 1001, 20_001, 100_003)],
    "counts": lambda: [
        (whole(70_000) > -9).sum(),
        whole(70_001, dtype=int8, low=99, high=128).sum(),
    ],
    "whole extremes": lambda: [with_nans(50_000).max(), whole(50_000, high=999).argmax()],
    "short rows": lambda: [whole(70, length).sum(1) for length in (3, 6, 8, 20, 33, 128)],
    "long rows": lambda: [whole(3, length).amax(1) for length in (1000, 4096, 20_001, 70_000)],
    "rows of bytes": lambda: [whole(9, 16, dtype=uint8).amax(1), (whole(9, 999) > 8).any(1)],
    "products": lambda: whole(20, 300, dtype=int64, low=1).prod(1),
    "positions of extremes": lambda: [with_nans(30, 500).argmax(1), with_nans(500, 30).argmin(0)],
    "all lowest": lambda: (whole(3, 70_001) - rushlight.inf).argmax(1),
    "row statistics": row_statistics,
    "columns": lambda: [whole(*shape).sum(0) for shape in ((20, 999), (600, 1000), (70_001, 8))],
    "extremes of columns": lambda: whole(6000, 100, high=99).max(0),
    "middle": lambda: whole(5, 300, 400, dtype=float16, low=-1, high=2).sum(1),
    "channels": lambda: [
        whole(*shape).sum((0, 2)) for shape in ((9, 5, 300), (40, 3, 1000), (70, 90, 90))
    ],
    "gaps": lambda: [whole(*shape)[:, 1:].sum() for shape in ((9, 9000), (9000, 10), (9000, 41))],
    "windows": lambda: functional.max_pool2d(whole(2, 3, 30, 30), 5, 2),
    "over a total": lambda: [(x := whole(count, low=1)) / x.sum() for count in (999, 50_000)],
    "over column totals": lambda: (x := whole(50, 70, low=1)) / x.sum(0),
    "nested": nearest,
    "distances": lambda: (whole(20, 1, 64) - whole(1, 30, 64, seed=1)).abs().sum(2),
    "rows by index": lambda: [normal(50, width)[positive(7, 50)] for width in (64, 33)],
    "gather": lambda: normal(30, 70).gather(1, positive(30, 70)),
    "gathered sums": lambda: [whole(n)[positive(9, n)].sum(1) for n in (100, 20_001)],
    "assembly": lambda: rushlight.cat([normal(9, 33) * 2, normal(9, 64), normal(9, 1)], 1),
    "stack": lambda: rushlight.stack([(x := normal(999)), x * 2, x + 1], -1),
    "padding": lambda: functional.pad(normal(9, 20), (1, 2, 3, 4)),
    "integer product": lambda: whole(2, 20, 70, dtype=int8) @ whole(70, 24, dtype=int8) + 1,
}

ROUNDED = {
    "softmax": lambda: [normal(5, n).softmax(1) for n in (7, 10, 64, 1001, 4096, 20_001, 40_000)],
    "half softmax": lambda: normal(5, 2048, dtype=float16).softmax(1),
    "softmax down columns": lambda: normal(3, 50, 70).softmax(1),
    "layer norm": lambda: functional.layer_norm(normal(9, 768), (768,), normal(768), normal(768)),
    "group norm": lambda: functional.group_norm(normal(2, 18, 100), 2, normal(18), normal(18)),
    "variance": lambda: [normal(70_000).var(), normal(3000, 200).var(0)],
}


@pytest.mark.parametrize("name", EXACT)
def test_exact_shapes(name):
    assert_compiles(agree(EXACT[name]).sources)


@pytest.mark.parametrize("name", ROUNDED)
def test_shapes_whose_sums_round(name):
    assert_compiles(agree(ROUNDED[name], **CLOSE).sources)


@pytest.mark.parametrize("name", ["broadcast", "transposed", "row statistics", "channels"])
def test_wide_indices(name, monkeypatch):
    monkeypatch.setattr(freeze, "_MOST_NARROW", 0)
    assert_compiles(agree(EXACT[name]).sources)


def test_too_many_arguments_for_a_parameter():
    runner = agree(lambda: sum(whole(99, *[3] * 6)[:, ::2, ::2, ::2, ::2, ::2, ::2]))
    assert any(call.kernel.takes_address for call in runner.calls)
    assert_compiles(runner.sources)


def test_teams_shrink_until_their_reductions_fit_in_shared_memory(monkeypatch):
    def shared_bytes():
        rows = whole(2, 8192, dtype=float64)
        (source,) = agree(lambda x: x - x.argmax(1, True) - x.argmin(1, True), rows).sources
        arrays = re.findall(r"__shared__ u(\d+) \w+\[(\d+)\]", source)
        return sum(int(bits) // 8 * int(count) for bits, count in arrays)

    assert shared_bytes() > 300
    monkeypatch.setattr(sharing, "SHARED_BYTES", 300)
    assert 0 < shared_bytes() <= 300


def test_strides_beyond_32_bits():
    """Untouched pages take no memory."""
    array = np.zeros(3 << 31, np.uint8)
    rows = np.lib.stride_tricks.as_strided(array, (3, 50), (1 << 31, 1))
    rows[...] = np.arange(150).reshape(3, 50)
    emulator().allow(array.ctypes.data, array.nbytes)

    def run():
        options = {"dtype": uint8, "device": Placement.device, "owner": array}
        x = rushlight.from_pointer(rows.ctypes.data, rows.shape, rows.strides, **options)
        return x + 1, x.sum(1), x.amax(0)

    agree(run)
    emulator().forbid(array.ctypes.data)


@pytest.mark.parametrize("shape, dim", [((600_000,), 0), ((4, 30_000), 1), ((70_000, 8), 0)])
def test_long_sums_are_blocked(shape, dim):
    with emulated():
        total = rushlight.tensor(np.full(shape, 0.1, np.float32)).sum(dim).cpu().numpy()
    np.testing.assert_allclose(total, shape[dim] * float(np.float32(0.1)), rtol=4e-7)


def test_sums_depend_on_neither_the_order_of_threads_nor_alignment():
    values = np.random.default_rng(0).standard_normal(70_000).astype(np.float32)
    with emulated():
        shifted = [rushlight.tensor(np.concatenate([values[:n], values]))[n:] for n in (0, 0, 0, 1)]
        assert len({each.sum().item() for each in shifted}) == 1


@pytest.mark.parametrize("length", [6, 20, 1000, 1001, 20_001])
def test_rows_may_replace_their_operand(length):
    def centred():
        x = whole(5, length)
        x -= x.amax(1, keepdim=True)
        return x

    runner = agree(centred)
    assert any(launch.donors() for launch in runner.launches) == (length > 6)


def test_a_result_of_few_axes_leaves_its_operand_for_the_other_threads():
    runner = agree(several_depths)
    assert len(runner.calls) == 1


def written(write, *shape, dtype=rushlight.float32):
    def run():
        x = normal(*shape).to(dtype)
        write(x)
        return x

    return run


def indices(count, size):
    return whole(*count, dtype=int64, low=0, high=size, seed=2)


WRITES = {
    "part": written(lambda x: x[1:, 3:].mul_(2), 30, 64),
    "part by rows": written(lambda x: x[1:].sub_(x[1:].amax(1, keepdim=True)), 9, 300),
    "part by columns": written(lambda x: x[1:].sub_(x[1:].amax(0)), 6, 300),
    "few rows": written(lambda x: x.index_add_(0, indices([20], 3), normal(20, 64)), 3, 64),
    "last wins": written(lambda x: x.scatter_(0, indices([3000], 700), normal(3000)), 700),
    "last row wins": written(lambda x: x.index_put_((indices([99], 9),), normal(99, 36)), 9, 36),
    "last wins in columns": written(
        lambda x: x.scatter_(0, indices([99, 7], 9), normal(99, 7)), 9, 7
    ),
    "sums in order": written(lambda x: x.index_add_(0, indices([3000], 50), normal(3000)), 50),
    "rows in order": written(lambda x: x.index_add_(0, indices([99], 9), normal(99, 36)), 9, 36),
    "columns in order": written(lambda x: x.index_add_(1, indices([99], 9), normal(6, 99)), 6, 9),
    "halves in order": written(
        lambda x: x.scatter_add_(1, indices([5, 99], 9), normal(5, 99, dtype=float16)),
        5,
        9,
        dtype=float16,
    ),
    "complex in order": written(
        lambda x: x.index_add_(0, indices([99], 9), normal(99) * 1j), 9, dtype=rushlight.complex64
    ),
    "integers": written(
        lambda x: x.index_add_(0, indices([999], 9), whole(999, 8, dtype=int32)), 9, 8, dtype=int32
    ),
    "greatest": written(
        lambda x: x.scatter_reduce_(0, indices([999], 99), normal(999), "amax"), 99
    ),
    "of sums": written(lambda x: x.index_put_((indices([50], 9),), whole(50, 99).sum(1)), 9),
}


@pytest.mark.parametrize("name", WRITES)
def test_writes_act_as_if_in_order(name):
    assert_compiles(agree(WRITES[name]).sources)


def test_a_gather_may_replace_its_offsets():
    table = whole(1001, dtype=int64, low=1 << 40, high=1 << 41)
    agree(lambda table: table[positive(1001)], table)
