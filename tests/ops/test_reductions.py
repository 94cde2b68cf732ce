import math
import pickle

import pytest
import torch

import rushlight
from support import both, changed, counting, from_torch, same, to_torch

CLOSE = {"rtol": 2e-5, "atol": 2e-4}  # Float32 sums of many terms, in two different orders.


def noise(*shape, dtype=torch.float32):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0), dtype=dtype)


@pytest.mark.parametrize("dim", [None, 0, 1])
@pytest.mark.parametrize(
    "name", ["sum", "nansum", "mean", "nanmean", "var", "std", "amax", "amin", "argmax", "argmin"]
)
def test_large(name, dim):
    x = noise(301, 517)
    if name.startswith("nan"):
        x[x > 1] = math.nan
    both(lambda _, x: getattr(x, name)(dim=dim), x, **CLOSE)


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp", "max", "min", "any"])
def test_large_along_one_dimension(name, dim):
    x = (noise(517, 301).t() * 9).round()
    both(lambda _, x: getattr(x, name)(dim), x, rtol=2e-5, atol=1e-5)


@pytest.mark.parametrize("order", [0, 1, 2, 3, -1, math.inf, -math.inf])
def test_large_norms(order):
    both(lambda _, x: x.norm(order, dim=(0, 2)), noise(31, 17, 133), **CLOSE)


def test_large_counts_and_integers():
    x = (noise(70_001) * 40).to(torch.int8)
    both(lambda _, x: [x.sum(), x.count_nonzero(), (x > 0).sum(), x.all(), x.aminmax()], x)


def test_large_complex():
    x = noise(61, 133, dtype=torch.complex128)
    both(lambda _, x: [x.sum(0), x.mean(), x.var(1), x.norm(), x.prod(1)], x)


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp", "var", "std", "norm"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_one_kernel(name, dtype):
    x = from_torch(noise(301, 517).to(dtype))
    with counting() as grown:
        result = getattr(x, name)(dim=1)
        rushlight.evaluate(result)
    assert grown["kernels_run"] == 1
    assert grown["bytes_allocated"] < result.nbytes + x.nbytes // 2


def test_new_size_compiles_nothing():
    rushlight.evaluate(from_torch(noise(301, 517)).var(1))
    with counting() as grown:
        rushlight.evaluate(from_torch(noise(299, 523)).var(1))
    assert grown["kernels_compiled"] == 0


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["sum", "mean", "std", "softmax", "log_softmax", "logsumexp"])
def test_halves_round_once(name, dtype):
    x = (noise(50, 7) * 4).to(dtype)
    same(getattr(from_torch(x), name)(1), getattr(x.double(), name)(1).to(dtype))


def test_accumulators_are_wide():
    assert rushlight.tensor(0.5).expand(2**25, 2).mean(0).tolist() == [0.5, 0.5]
    assert rushlight.full((2**21, 2), 0.1).mean(0).tolist() == pytest.approx([0.1, 0.1], rel=1e-6)
    for copies in (1, 35_001):
        assert rushlight.tensor([49152.0, 57344.0] * copies).half().mean().item() == 53248


def test_counts_pass_32_bits():
    assert rushlight.ones(1, dtype=rushlight.uint8).expand(2**32 + 3).sum().item() == 2**32 + 3


@pytest.mark.parametrize("copies", [1, 11_001])
def test_negative_strides(copies):
    x = rushlight.tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]] * copies)[::-1]
    assert x.sum(1).tolist() == [11, 7, 3] * copies
    assert x.argmax(0).tolist() == [0, 0]


@pytest.mark.parametrize("copies", [1, 11_001])
def test_softmax_of_huge_numbers(copies):
    z = rushlight.tensor([[0.1, 0.7, 0.3]] * copies) * 3e12
    powers = (z - z.max()).exp()
    assert (powers / powers.sum(1, True)).tolist() == [[0, 1, 0]] * copies
    assert z.softmax(1).tolist() == [[0, 1, 0]] * copies


@pytest.mark.parametrize("count", [100, 70_001])
def test_variance_far_from_zero(count):
    x = noise(count) + 1e6
    same(from_torch(x).var(), x.double().var().float())
    assert rushlight.full((count,), 0.1).var().item() == 0


def test_special_values(either_path):
    inf, nan = math.inf, math.nan
    x = torch.tensor([[1, nan, 3], [inf, 1, 2], [-inf, -inf, -inf], [-inf, 0, 1], [3e30, 0, -1e30]])
    for name in ("max", "min", "var", "softmax", "log_softmax", "logsumexp"):
        same(getattr(from_torch(x), name)(1), getattr(x, name)(1))


def test_overloads():
    x = noise(3, 4)
    both(lambda lib, x: [lib.var(x, False), x.std(1, False), x.var(0, True, True)], x)
    both(lambda lib, x: [lib.std_mean(x, correction=2), lib.var_mean(x, 1, keepdim=True)], x)
    both(lambda lib, x: [x.max(x[0]), lib.min(x, other=x[1]), x.max(axis=0, keepdims=True)], x)
    both(lambda _, x: [x.any(()), x.sum([]), x.argmax(keepdim=True), x.norm("nuc")], x)


@pytest.mark.parametrize("dtype", [rushlight.uint16, rushlight.uint32, rushlight.uint64])
def test_wide_unsigned(dtype, either_path):
    top = 2 ** (8 * dtype.itemsize) - 1
    x = rushlight.tensor([3, top, 0], dtype=dtype)
    assert [x.max().item(), x.argmax().item(), x.min().item()] == [top, 1, 0]
    assert x[::2].sum().item() == 3


def test_named_results():
    x = torch.tensor([[1.0, 9.0], [7.0, 3.0]])
    ours = from_torch(x)
    assert repr(ours.max(1)) == repr(x.max(1))
    assert repr(ours.aminmax()) == repr(x.aminmax())
    same(pickle.loads(pickle.dumps(ours.min(0))), x.min(0))
    values, indices = rushlight.empty(0), rushlight.empty(0, dtype=rushlight.int64)
    assert rushlight.max(ours, 0, out=(values, indices)).indices is indices
    same((values, indices), x.max(0))


def test_classic_forms():
    x = rushlight.tensor([[1, 2, 3], [4, 5, 6]])
    assert x.sum_square().item() == rushlight.sum_square(x).item() == 91
    assert x.reduce(0, lambda a, b: a - b).tolist() == [-3, -3, -3]
    assert x.reduce(-1, rushlight.Tensor.add_).tolist() == [6, 15]
    assert x.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert f"{x.float().mean():.2f}" == "3.50"


def test_a_fold_keeps_its_first_slices_sign_gradient_and_batch():
    x = rushlight.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
    x.reduce(1, rushlight.mul).sum().backward()
    assert x.grad.tolist() == [[2, 1], [4, 3]]
    assert (x * 1j).conj().imag.reduce(1, rushlight.maximum).tolist() == [-1, -3]
    assert rushlight.vmap(lambda row: row.reduce(0, rushlight.sub))(x).tolist() == [-1, -1]


def test_threads_change_no_bits():
    x = from_torch(noise(700_001))
    results = []
    for threads in (1, 3):
        with changed(threads=threads):
            results.append([to_torch(each) for each in (x.sum(), x.var(), x.logsumexp(0))])
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.sum(2), IndexError, "sum: dimension 2 is out of range"),
        (lambda x: x.sum((0, -2)), RuntimeError, "sum: dimension 0 appears more than once"),
        (lambda x: x.long().mean(), RuntimeError, "mean: .* but it is torch.int64"),
        (lambda x: x[:0].max(), RuntimeError, r"max: shape \[0, 3\] has no element"),
        (lambda x: x[:0].argmin(0), IndexError, "argmin: dimension 0 .* is empty"),
        (lambda x: x.var(unbiased=True, correction=0), TypeError, "var: got both"),
        (lambda x: x.norm("max"), RuntimeError, "norm: p is 'max'"),
        (lambda x: x.renorm(2, 0, -1), RuntimeError, "renorm: maxnorm is -1"),
        (lambda x: x[:0].reduce(0, max), IndexError, "reduce: dimension 0 is empty"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(rushlight.ones(2, 3))


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8, torch.int16])
@pytest.mark.parametrize("length", [1, 2, 50])
def test_trapezoid_wraps_integers_where_pytorch_does(dtype, length):
    y = (torch.arange(3 * length).view(3, length) % 30 + 90).to(dtype)
    both(lambda lib, y: (lib.trapezoid(y), lib.trapezoid(y, dx=0.5, dim=0)), y)
    both(lambda lib, y: (lib.trapezoid(y, y[0]), lib.cumulative_trapezoid(y)), y)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("value", [0.0, 1e7, 2.0**24, 1e8, -1e20, 3e38])
def test_histc_of_identical_values(dtype, value):
    both(lambda lib, x: x.histc(4), torch.full((3,), value, dtype=dtype))


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda x: rushlight.max(x, 0.5), r"clamp\(\) takes a number"),
        (lambda x: x.min((0, 1)), r"amin\(\) several dimensions"),
        (lambda x: x.quantile([0.1, 0.9]), "a number or a tensor, not a list"),
    ],
)
def test_numpys_habits_get_advice(call, advice):
    with pytest.raises(TypeError, match=advice):
        call(rushlight.ones(2, 2))


@pytest.mark.parametrize("length", [1, 3, 9, 100])
def test_a_sum_of_negative_zeros_is_positive(length):
    zeros = rushlight.zeros(20_000, length).neg()
    assert not zeros.sum(1).signbit().any() and not zeros.T.contiguous().mean(0).signbit().any()


def test_gradient_subtracts_integers_exactly():
    x = torch.tensor([0, 1, 3]) + 10**9
    both(lambda lib, x: lib.gradient(x), x)
    both(lambda lib, x, step: lib.gradient(x, spacing=step), x, torch.tensor(2.0).double())
    falling = rushlight.tensor([9, 7, 3], dtype=rushlight.uint8)
    same(rushlight.gradient(falling.float(), spacing=[falling]), [torch.ones(3)])
