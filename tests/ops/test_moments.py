"""Moments keep their range on the way, and equal values have no spread."""

import pytest
import torch

import rushlight
from support import counting, from_torch, same, to_torch

SHAPES = pytest.mark.parametrize("shape", [(4, 3), (301, 517), (4, 300_001)], ids=str)
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
SCALES = [
    *[(torch.float32, scale) for scale in (1e-36, 1e-22, 1e18, 1e20, 3e38)],
    *[(torch.bfloat16, scale) for scale in (1e-30, 1e18, 3e38)],
    *[(torch.float16, scale) for scale in (1e-3, 200, 6e4)],
    *[(torch.float64, scale) for scale in (1e-140, 1e150)],
]


def assert_near(ours, exact, dtype):
    """Allow a few roundings, however small the numbers are."""
    info = torch.finfo(dtype)
    same(ours, exact.to(dtype), rtol=max(2 * info.eps, 1e-12), atol=info.tiny * info.eps)


@SHAPES
@pytest.mark.parametrize(("dtype", "scale"), SCALES, ids=str)
def test_variances_and_their_means(dtype, scale, shape):
    x = (torch.rand(shape, dtype=torch.float64) * scale).to(dtype)
    for dim in (None, 0, 1):
        variance, mean = torch.var_mean(x.double(), dim)
        ours = from_torch(x)
        found = ours.var(dim), ours.std(dim), *rushlight.std_mean(ours, dim)
        exact = variance, variance.sqrt(), variance.sqrt(), mean
        for each, expected in zip(found, exact, strict=True):
            assert_near(each, expected, dtype)


def test_examples():
    assert rushlight.tensor([1e20, -1e20, 3e20]).std().item() == pytest.approx(2e20)
    assert rushlight.tensor([1e-25, -1e-25, 3e-25]).std().item() * 1e25 == pytest.approx(2)
    assert (rushlight.rand(5_000_000) * 1e17).std().item() == pytest.approx(1e17 / 12**0.5, 1e-3)
    assert rushlight.tensor([3e20j, -4e20]).std(correction=0).item() == pytest.approx(2.5e20)
    assert rushlight.tensor([1e20]).expand(4).norm(-2).item() == pytest.approx(5e19, 1e-4)


@SHAPES
def test_the_mean_of_the_largest_doubles(shape):
    x = torch.rand(shape, dtype=torch.float64)
    assert_near(rushlight.var_mean(from_torch(x * 1e308), 1)[1], x.mean(1) * 1e308, x.dtype)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_an_outlier_may_come_first(dtype):
    x = torch.rand(1_000_003, dtype=dtype)
    x[0] = 6e4
    assert_near(from_torch(x).var(), x.double().var(), dtype)


@SHAPES
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_equal_values_have_no_spread(dtype, shape):
    functional = rushlight.nn.functional
    for number in 1234.567, 0.7 * torch.finfo(dtype).max ** 0.75:
        x = from_torch(torch.full(shape, number, dtype=dtype))
        image = x[None, :, :, None]
        results = [
            x.var(),
            x.std(0),
            functional.layer_norm(x, shape[1:]),
            functional.group_norm(image, 1),
            functional.group_norm(image.contiguous(memory_format=rushlight.channels_last), 1),
            functional.batch_norm(x, None, None, training=True),
            functional.instance_norm(image),
        ]
        assert [bool(to_torch(each).any()) for each in results] == [False] * len(results)


@SHAPES
@pytest.mark.parametrize("scale", [1e19, 1e37])
def test_batches_of_huge_values(scale, shape):
    def run(library, x):
        mean, variance = x.new_zeros(shape[0]), x.new_ones(shape[0])
        return library.nn.functional.batch_norm(x, mean, variance, None, None, True), mean, variance

    x = torch.rand(1, *shape) * scale
    same(run(rushlight, from_torch(x)), [each.float() for each in run(torch, x.double())])


@pytest.mark.parametrize("dim", [None, 0, 1])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_the_wider_type_takes_no_memory(dtype, dim):
    x = from_torch(torch.rand(1001, 1003, dtype=dtype))
    with counting() as grown:
        rushlight.evaluate(*rushlight.var_mean(x * 2, dim))
    assert grown["kernels_run"] == 1
    assert grown["bytes_allocated"] < x.nbytes / 8


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("length", [4, 20_000])
def test_an_infinite_element_anywhere_leaves_no_variance(dtype, length):
    rows = rushlight.ones(3, length, dtype=getattr(rushlight, dtype))
    rows[0, 0] = rows[1, 1] = float("inf")
    rows[2, -1] = -float("inf")
    assert rows.var(1).isnan().all()
