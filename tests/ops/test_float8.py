"""8-bit floats have PyTorch's bits, and ops on them work in float32 and round once."""

import pickle

import numpy as np
import pytest
import torch

import rushlight
from rushlight._core.dtypes import FLOAT8
from support import both, changed, counting, from_torch, our_dtype, same, their_dtype, to_torch

every_type = pytest.mark.parametrize("dtype", [their_dtype(each) for each in FLOAT8], ids=str)
E4M3 = torch.float8_e4m3fn


def every_code(dtype):
    return torch.arange(256, dtype=torch.uint8).view(dtype)


@every_type
@pytest.mark.parametrize("controls", [{}, {"small": 0}, {"warm_up": False}], ids=str)
def test_every_value_and_every_tie(dtype, controls):
    every = every_code(dtype)
    exact = every.double()
    middles = torch.cat([(exact[1:] + exact[:-1]) / 2, exact * 1.0625, exact * 1.125, -exact])
    middles = middles.float()
    noise = torch.from_numpy(np.random.default_rng(0).integers(0, 256, 8000, np.uint8))
    near = [middles, middles.nextafter(middles * 2), middles.nextafter(middles * 0)]
    near += [noise.view(torch.float32), torch.tensor([np.inf, -np.inf, np.nan, -np.nan])]
    near = torch.cat(near)
    with changed(**controls):
        same(from_torch(every).float(), every.float(), exact=True)
        codes = from_torch(near).to(our_dtype(dtype)).view(rushlight.uint8)
        same(codes, near.to(dtype).view(torch.uint8))


@every_type
def test_limits_printing_and_exchange(dtype):
    own, x = our_dtype(dtype), every_code(dtype)[50:130]
    ours = from_torch(x)
    assert repr(rushlight.finfo(own)) == repr(torch.finfo(dtype))
    assert (own.itemsize, own.is_floating_point, own.is_signed) == (1, True, dtype.is_signed)
    assert (ours[3].item(), ours[:9].tolist()) == (x[3].item(), x[:9].tolist())
    assert repr(ours) == repr(x)
    array = ours.numpy()
    assert array.dtype.name == own._name
    np.testing.assert_array_equal(array.astype(np.float32), x.float().numpy())
    others = rushlight.from_numpy(array), rushlight.tensor(array), rushlight.from_dlpack(x)
    for again in (*others, pickle.loads(pickle.dumps(ours)), from_torch(torch.from_dlpack(ours))):
        assert again.dtype is own
        same(again.view(rushlight.uint8), x.view(torch.uint8))


@every_type
@pytest.mark.parametrize(
    "use",
    [
        lambda t, x: t.cat([x, x[t.arange(6, -1, -1)]]),
        lambda t, x: t.stack([x, x], 1).T.contiguous(),
        lambda t, x: x[t.tensor([3, 1, 3])],
        lambda t, x: t.where(x.float() > 1, x, x[t.arange(6, -1, -1)]),
        lambda t, x: t.tensor([0.3, 1000, -2], dtype=x.dtype),
        lambda t, x: t.full((3,), 2.2, dtype=x.dtype),
        lambda t, x: t.zeros_like(x),
        lambda t, x: t.empty_like(x).copy_(x.double() * 1.3),
        lambda t, x: x.to(t.bfloat16),
        lambda t, x: x.to(t.int32),
        lambda t, x: t.arange(9).to(x.dtype),
        lambda t, x: x == x[t.arange(6, -1, -1)],
    ],
)
def test_what_pytorch_allows(dtype, use):
    both(lambda t, x: use(t, x).double(), torch.linspace(0.5, 9, 7).to(dtype), exact=True)


def test_a_round_trip_with_scales_is_one_kernel():
    x = rushlight.randn(1 << 18)
    rushlight.evaluate(x)
    with counting() as grown:
        rushlight.evaluate(y := (x * 7).to(rushlight.float8_e4m3fn).float() / 7)
    assert grown["kernels_run"] == 1
    same(y, (to_torch(x) * 7).to(E4M3).float() / 7, exact=True)


def test_a_type_with_no_sign_is_above_zero():
    assert (from_torch(every_code(torch.float8_e8m0fnu)[:255]) > 0).all()
    assert (rushlight.ones(1, dtype=rushlight.float8_e8m0fnu) > -2).all()


def test_gradients_pass_through_casts():
    def gradient(t, x):
        x.requires_grad_()
        (x.to(t.float8_e5m2).float() * t.tensor([0.3, 1.1, 5.0])).sum().backward()
        return x.grad

    both(gradient, torch.ones(3), exact=True)


@pytest.mark.parametrize("size", [4, 80])
@pytest.mark.parametrize("second", [E4M3, torch.float8_e5m2], ids=str)
def test_scaled_products(size, second):
    def products(t, a, b, rows, columns, bias):
        scaling = t.nn.functional.ScalingType.RowWise
        return (
            t._scaled_mm(a, b, rows[0], columns[0, 0], bias, out_dtype=t.float32),
            t._scaled_mm(a, b, rows, columns, out_dtype=t.float32),
            t._scaled_mm(a, b, rows[0, 0], columns[0, 0]).float(),
            t.nn.functional.scaled_mm(a, b, rows, scaling, columns, scaling),
        )

    a, b = torch.randint(-4, 5, (2, size, 32))
    scales = 2.0 ** torch.randint(-2, 1, (size, 1)), 2.0 ** torch.randint(-2, 1, (1, size))
    both(products, a.to(E4M3), b.to(second).T, *scales, torch.randn(size))


def test_what_is_refused():
    a, one = rushlight.ones(2, 2, dtype=rushlight.float8_e5m2), rushlight.ones(())
    with pytest.raises(ValueError, match=r"8-bit float type, not torch\.float32"):
        rushlight._scaled_mm(a, a.float(), one, one)
    with pytest.raises(ValueError, match=r"scale_b must be float32, .* shape \[1, 2\]"):
        rushlight._scaled_mm(a, a, one, rushlight.ones(2))
    for use in (lambda: a.nextafter(a), a.histc, lambda: rushlight.max_pool1d(a, 2, padding=1)):
        with pytest.raises(NotImplementedError, match="float8_e5m2"):
            use()
    with pytest.raises(TypeError, match="16 bits or more"):
        rushlight.set_default_dtype(a.dtype)
    for use in (
        lambda: a.to(rushlight.chalf),
        a.chalf,
        lambda: a.new_ones(1, dtype=rushlight.chalf),
    ):
        with pytest.raises(NotImplementedError, match=r"no tensors of torch\.complex32"):
            use()
