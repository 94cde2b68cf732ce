import math

import pytest
import torch

import rushlight
from support import both, changed, counting, from_torch, same, to_torch

# Along and across lines; whole and in chunks; with ragged vectors and a ragged block of columns.
LAYOUTS = [
    ((70_001,), 0),
    ((2, 100_003), 1),
    ((301, 517), 1),
    ((301, 517), 0),
    ((40_001, 3), 0),
    ((601, 1027), 0),
    ((11, 37, 13), 1),
    ((3001, 5), 1),
]


def noise(*shape, dtype=torch.float32):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0), dtype=dtype)


@pytest.mark.parametrize(("shape", "dim"), LAYOUTS)
def test_sums_and_products(shape, dim):
    x = noise(*shape)
    both(lambda _, x: [x.cumsum(dim), (x > 0).cumsum(dim)], x)
    both(lambda _, x: x.cumprod(dim), 1 + x / 100, exact=True)
    both(lambda _, x: x.cumprod(dim), x.long() * 2 + 1)
    both(lambda _, x: x.cumsum(dim), x.double(), exact=True)


@pytest.mark.parametrize(("shape", "dim"), LAYOUTS)
def test_extremes(shape, dim):
    x = (noise(*shape) * 3).round()
    x.view(-1)[-5000::777] = math.nan
    both(lambda _, x: [x.cummax(dim), x.cummin(dim)], x, exact=True)


@pytest.mark.parametrize(("shape", "dim"), LAYOUTS)
def test_logcumsumexp(shape, dim):
    x = noise(*shape) * 50
    x.view(-1)[:20] = -math.inf
    x.view(-1)[-3:] = torch.tensor([math.inf, math.inf, math.nan])
    same(from_torch(x).logcumsumexp(dim), x.double().logcumsumexp(dim).float())


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int64, torch.bfloat16])
def test_other_types(dtype):
    x = (noise(70_001) * 3).long().to(dtype)
    both(lambda _, x: [x.cummax(0), x.cummin(0), x.cumsum(0)], x)


def test_complex():
    x = noise(37, 133, dtype=torch.complex128)
    both(lambda _, x: [x.cumsum(0), x.cumsum(1), x.cumprod(0)], x)


def test_a_zero_outlasts_overflow():
    x = rushlight.full((70_001,), 1e30)
    x[0] = 0
    assert not x.cumprod(0).any()


def test_views():
    x = noise(301, 517)
    same(from_torch(x)[::-1, ::2].t().cumsum(1), x.flip(0)[:, ::2].t().cumsum(1))
    ours = from_torch(x)
    ours[1:].cumsum_(0)
    same(ours[1:], x[1:].cumsum(0))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", ["cumsum", "cumprod"])
def test_small_work_has_the_kernels_bits(name, dtype):
    x = noise(5, 801, dtype=dtype)
    x[0, 0] = -0.0
    for dim in (0, 1):
        with counting() as grown:
            small = to_torch(getattr(from_torch(x), name)(dim))
        assert grown["kernels_run"] == 0
        with changed(small=0):
            same(getattr(from_torch(x), name)(dim), small, exact=True)


def test_threads_change_no_bits():
    x = from_torch(noise(300_001, dtype=torch.float64))
    with changed(threads=1):
        alone = to_torch(x.logcumsumexp(0))
    with changed(threads=3):
        same(x.logcumsumexp(0), alone, exact=True)


def test_new_size_compiles_nothing():
    from_torch(noise(301, 517)).cumsum(1)
    with counting() as grown:
        from_torch(noise(77, 1001)).cumsum(1)
    assert grown["kernels_compiled"] == 0


def test_differences():
    y, x = noise(301, 517, dtype=torch.float64), noise(517, dtype=torch.float64).cumsum(0)
    both(lambda _, y: [y.diff(2), y.diff(dim=0, prepend=y[:2])], y)
    both(lambda lib, y, x: [lib.trapezoid(y, x), lib.cumulative_trapezoid(y, dx=3, dim=0)], y, x)


def test_errors():
    with pytest.raises(IndexError, match="cumsum: dimension 1 is out of range"):
        rushlight.ones(3).cumsum(1)
    with pytest.raises(RuntimeError, match=r"cummax: torch\.complex64 is not supported"):
        rushlight.tensor([1j]).cummax(0)
    with pytest.raises(RuntimeError, match="diff: n is -1"):
        rushlight.ones(3).diff(-1)
    with pytest.raises(RuntimeError, match="trapezoid: x has 2 points"):
        rushlight.trapezoid(rushlight.ones(3), rushlight.ones(2))
