import math

import numpy as np
import pytest
import torch

import rushlight
from support import both, changed, counting, from_torch, same, to_torch

LAYOUTS = [((140_001,), 0), ((301, 517), 0), ((31, 4517), 1)]
WIDE_AND_NARROW = [torch.float32, torch.float64, torch.int64]


def noise(*shape, dtype=torch.float32):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0), dtype=dtype)


def awkward(shape, dtype):
    """Return ties, both ends of the range, and neighbours that differ only in their last bit."""
    x = (noise(*shape) * 20).round().to(dtype)
    flat = x.view(-1)
    if dtype.is_floating_point:
        flat[::7] = flat[::7].nextafter(torch.tensor(math.inf, dtype=dtype))
        flat[5:11] = torch.tensor([math.nan, math.inf, -0.0, -math.nan, -math.inf, 0.0])
    elif dtype is not torch.bool:
        flat[5], flat[9] = torch.iinfo(dtype).max, torch.iinfo(dtype).min
    return x


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", WIDE_AND_NARROW)
@pytest.mark.parametrize(("shape", "dim"), LAYOUTS)
def test_sort_and_topk(shape, dim, dtype, descending):
    x = awkward(shape, dtype)
    ours, expected = from_torch(x), x.sort(dim=dim, descending=descending, stable=True)
    same(ours.sort(dim, descending), expected, exact=True)
    for k in (0, 1, 5, 60, 300):
        first = [each.narrow(dim, 0, k) for each in expected]
        same(ours.topk(k, dim, descending), first, exact=True)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int16, torch.bfloat16])
def test_narrow_types(dtype, either_path):
    x = awkward((3, 200), dtype)
    both(lambda _, x: [x.sort(stable=True), x.argsort(descending=True, stable=True)], x, exact=True)


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32, np.uint64])
def test_wide_unsigned(dtype):
    array = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, 5001, dtype)
    x = rushlight.tensor(array)
    same(x.argsort(), array.argsort(kind="stable"))
    assert x.median().item() == np.sort(array)[2500]


@pytest.mark.parametrize("dtype", WIDE_AND_NARROW)
@pytest.mark.parametrize(("shape", "dim"), LAYOUTS)
def test_ranks(shape, dim, dtype):
    x = awkward(shape, dtype)
    ours, ordered = from_torch(x), x.sort(dim=dim, stable=True)
    same(ours.kthvalue(78, dim), [each.select(dim, 77) for each in ordered])
    both(lambda _, x: [x.median(dim), x.nanmedian(dim, True), x.median(), x.nanmedian()], x)


def test_mode():
    x = (noise(301, 517) * 5).long()
    values, indices = map(to_torch, from_torch(x).mode())
    assert values.equal(x.mode().values)
    assert x.gather(1, indices[:, None])[:, 0].equal(values)


@pytest.mark.parametrize("interpolation", ["linear", "lower", "higher", "midpoint", "nearest"])
def test_quantiles(interpolation):
    x = noise(31, 517)
    x[3, ::5] = x[4] = math.nan

    def quantiles(lib, x, q):
        functions = (lib.quantile, lib.nanquantile)
        return [f(x, each, 1, interpolation=interpolation) for f in functions for each in (q, 0.3)]

    both(quantiles, x, torch.tensor([0, 0.125, 0.9, 1]))


def test_views_and_threads():
    x = awkward((400_001,), torch.float32)
    with changed(threads=5):
        same(from_torch(x)[::-1].sort(), x.flip(0).sort(stable=True), exact=True)
    assert from_torch(noise(301, 517).t()).sort().indices.stride() == (1, 517)


def test_input_is_left_alone():
    x = noise(70_001)
    ours = from_torch(x)
    ours.median(), ours.unique(), ours.quantile(0.5)
    same(ours, x, exact=True)
    values = ours.sort().values
    ours[1:].zero_()
    same(values, x.sort().values)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.bool])
def test_unique(dtype):
    x = (noise(301, 517) * 20).round().to(dtype)
    extras = {"return_inverse": True, "return_counts": True}
    both(lambda _, x: [x.unique(), x.unique(**extras), x.unique_consecutive(**extras)], x)
    both(lambda _, x: x.reshape(-1, 7).unique(dim=0, **extras), x[:28] > 0)


def test_unique_keeps_each_nan():
    x = torch.tensor([1, math.nan, math.nan, 0, -0.0])
    both(lambda _, x: x.unique(return_inverse=True, return_counts=True), x)


def test_histograms():
    x, weights = noise(70_001), noise(70_001, dtype=torch.float64)
    labels = (x * 9).abs().int()
    both(lambda _, x, w: [x.bincount(), x.bincount(w, minlength=99)], labels, weights)
    both(lambda _, x: [x.histc(), x.histc(17, -1, 2)], x)
    on_edges = (x.double() * 4).round() / 4
    both(lambda _, x, w: x.histogram(12, range=(-1, 2), weight=w), on_edges, weights)
    edges = torch.tensor([-2, -0.5, 0, 3], dtype=torch.float64)
    both(lambda _, x, edges: x.histogram(edges, density=True), on_edges, edges)


def test_histograms_skip_what_is_out_of_range(either_path):
    x = rushlight.tensor([math.nan, math.inf, -math.inf, 3e38, -3e38, 0.5, 2.0])
    assert x.histc(2, 0, 2).tolist() == x.histogram(2, range=(0, 2)).hist.tolist() == [1, 1]
    assert x[3:].histc(3).tolist() == [1, 2, 1]


def test_tuple_out():
    x = rushlight.tensor([3.0, 1.0, 2.0])
    indices = rushlight.empty(0, dtype=rushlight.int64)
    assert rushlight.sort(x, out=(x, indices)).values is x
    assert (x.tolist(), indices.tolist()) == ([1, 2, 3], [1, 2, 0])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.topk(4), RuntimeError, "topk: k is 4, but it must be from 0 to .* 3"),
        (lambda x: x.kthvalue(0), RuntimeError, "kthvalue: k is 0"),
        (lambda x: x[:0].median(0), IndexError, "median: dimension 0 .* is empty"),
        (lambda x: x.quantile(1.5), RuntimeError, "quantile: q holds 1.5"),
        (lambda x: x.cfloat().sort(), RuntimeError, "sort: torch.complex64 is not supported"),
        (lambda x: (-x).long().bincount(), RuntimeError, "bincount: the input holds -1"),
        (lambda x: x.histc(0), RuntimeError, "histc: bins is 0"),
        (lambda x: (x / 0).histogram(3), RuntimeError, r"histogram: the range is \[inf, inf\]"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(rushlight.ones(3))


@pytest.mark.parametrize("dtype", [rushlight.uint8, rushlight.float32, rushlight.int64])
def test_an_order_takes_no_memory_but_its_own(dtype):
    x = rushlight.randint(200, (100_000,)).to(dtype)
    rushlight.evaluate(x)
    with counting() as grown:
        rushlight.evaluate(x.argsort())
    assert grown["bytes_allocated"] < 9 * len(x)


@pytest.mark.parametrize("dtype", [*WIDE_AND_NARROW, torch.uint8, torch.bool])
@pytest.mark.parametrize("shape", [(13, 1), (5, 9), (1, 190), (3, 700), (1001, 17), (700, 48)])
def test_short_rows_and_few_elements(shape, dtype, either_path):
    x = awkward(shape, dtype)
    ours, count = from_torch(x), shape[1] // 2 + 1
    for descending in (False, True, False, True):
        expected = x.sort(descending=descending, stable=True)
        same(ours.sort(descending=descending), expected, exact=True)
        same(ours.topk(count, largest=descending), [each[:, :count] for each in expected])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int32, torch.uint8])
@pytest.mark.parametrize("largest", [False, True])
@pytest.mark.parametrize("count", [1, 5, 8, 17, 32, 64])
def test_the_first_few_of_long_rows_are_those_of_a_stable_sort(count, largest, dtype):
    x = (torch.rand(12, 301) * 120).to(dtype)
    limits = (torch.finfo if dtype.is_floating_point else torch.iinfo)(dtype)
    x[0], x[1], x[2], x[3] = limits.max, limits.min, x[2].sort().values, x[3].sort(0, True).values
    if dtype.is_floating_point:
        x[4], x[5, ::3], x[6, :200] = math.nan, math.nan, -math.inf
    expected = x.argsort(dim=1, descending=largest, stable=True)[:, :count].contiguous()
    same(from_torch(x).topk(count, largest=largest).indices, expected)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int32, torch.int64])
@pytest.mark.parametrize("end", ["min", "max"])
def test_unique_of_many_integers_in_a_narrow_range(end, dtype):
    steps = torch.randint(80, (50, 100)).mul(3).T
    x = (getattr(torch.iinfo(dtype), end) + (steps if end == "min" else -steps)).to(dtype)
    for n in range(3):
        both(lambda lib, x, n=n: x.unique(True, True, True)[n].contiguous(), x)
    both(lambda lib, x: x.unique(), x)
