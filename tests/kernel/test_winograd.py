"""Convolutions with 3 x 3 filters that are large enough to go by tiles."""

import math

import pytest
import torch

import rushlight
from engine.test_targets import AVX2, RUNNABLE, generating_for
from rushlight._backends.cpu import launch
from support import from_torch, same, to_torch

pytestmark = pytest.mark.skipif(launch.target().vector_bytes < 32, reason="it needs masked loads")


def with_gradients(lib, x, w, grad, padding):
    x, w = x.detach().requires_grad_(), w.detach().requires_grad_()
    y = lib.nn.functional.conv2d(x, w, padding=padding)
    return y.detach(), *lib.autograd.grad(y, (x, w), grad)


def operands(batch, channels, filters, size, padding, dtype=torch.float32):
    places = [length + 2 * margin - 2 for length, margin in zip(size, padding, strict=True)]
    shapes = (batch, channels, *size), (filters, channels, 3, 3), (batch, filters, *places)
    return [torch.randn(shape, dtype=dtype) for shape in shapes]


def check(tensors, padding):
    with rushlight.profile() as profile:
        ours = with_gradients(rushlight, *map(from_torch, tensors), padding)
    assert "by tiles" in str(profile)
    exact = with_gradients(torch, *[each.double() for each in tensors], padding)
    for own, expected in zip(ours, exact, strict=True):
        error = 64 * torch.finfo(tensors[0].dtype).eps * expected.std().item()
        same(own.double().contiguous(), expected.contiguous(), rtol=0, atol=error)


CASES = [
    (9, 32, 32, (8, 8), (1, 1)),
    (3, 17, 23, (21, 37), (1, 1)),
    (1, 70, 50, (15, 14), (0, 2)),
    (2, 16, 131, (9, 70), (2, 0)),
    (13, 80, 260, (5, 4), (1, 1)),
    (2, 40, 40, (12, 12), (4, 3)),
]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_is_as_accurate_as_a_plain_sum(case, dtype):
    check(operands(*case, dtype), case[-1])


@pytest.mark.skipif(AVX2 not in RUNNABLE, reason="this processor lacks AVX2")
@pytest.mark.parametrize("case", CASES[1:4], ids=str)
def test_with_narrower_vectors(case):
    with generating_for(AVX2):
        check(operands(*case), case[-1])


def test_takes_any_strides():
    x, w, grad = operands(3, 24, 40, (18, 20), (1, 1))
    wider = torch.randn(3, 30, 40, 25)[:, 3:27, ::2, 2:22][:, :, :18]
    last = {"memory_format": torch.channels_last}
    check([wider, w.contiguous(**last), grad[:1].expand_as(grad)], (1, 1))
    check([x.contiguous(**last), w, grad.contiguous(**last)], (1, 1))


@pytest.mark.parametrize("number", [math.inf, math.nan])
@pytest.mark.parametrize("which", [0, 2])
def test_what_is_not_finite_spreads_as_in_a_plain_sum(which, number):
    tensors = operands(9, 32, 32, (8, 8), (1, 1))
    tensors[which][4, 5, 3, 4] = number
    ours = with_gradients(rushlight, *map(from_torch, tensors), 1)
    for own, expected in zip(ours, with_gradients(torch, *tensors, 1), strict=True):
        torch.testing.assert_close(to_torch(own), expected, rtol=1e-4, atol=1e-3, equal_nan=True)


def test_a_masked_filter_leaks_nothing():
    x, w, grad = map(from_torch, operands(9, 32, 32, (8, 8), (1, 1)))
    w.flatten(2)[..., 5:] = 0
    grad.zero_()[:, :, 4, 4] = 1
    result, of_x, _ = with_gradients(rushlight, x, w, grad, 1)
    assert not of_x.flatten(2)[..., 37:].any()
    x.flatten(2)[..., 37:] = 1e6
    changed = rushlight.nn.functional.conv2d(x, w, padding=1)
    assert changed.flatten(2)[..., :37].equal(result.flatten(2)[..., :37])
