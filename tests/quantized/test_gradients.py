"""Gradients flow through frozen quantized weights, which are never decoded whole."""

import pytest
import torch

import rushlight
import rushlight.nn.functional as F
from quantized.samples import SCHEMES, sample
from quantized.test_products import assert_is_product
from support import allocating, changed, from_torch, same, to_torch, working_on


def gradient(function, x, grad):
    x = from_torch(x).requires_grad_()
    return rushlight.autograd.grad(function(x), x, from_torch(grad))[0]


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("rows", [1, 40])
def test_linear(scheme, rows):
    q, weights = sample(scheme, 301, 256)
    x, grad = torch.randn(rows, 256), torch.randn(rows, 301)
    assert_is_product(gradient(lambda x: F.linear(x, q), x, grad), grad, weights)


@pytest.mark.parametrize("shape", [(1,), (2, 20)])
@pytest.mark.parametrize(
    "call",
    [
        "F.linear(x, q)",
        "F.linear(x, q, q[0] * 1)",
        "F.linear(x, rushlight.nn.Parameter(q, requires_grad=False))",
        "F.quantized_linear(x, q)",
        "x @ q.T",
        "x @ q",
        "(q @ x.mT).mT",
        "x * F.embedding(rushlight.arange(x.size(-2)), q)",
    ],
)
def test_no_float_copy_is_made(call, shape, monkeypatch):
    monkeypatch.setattr("rushlight._devices.cuda.products._MOST_DECODED", 400_000)
    q, weights = sample("q4_0", 2048, 2048)
    x, grad = torch.randn(*shape, 2048), torch.randn(*shape, 2048)
    function = eval(f"lambda x: {call}", {**globals(), "q": q})
    with changed(threads=2), allocating() as sizes:
        for _ in range(4):  # The last is replayed.
            rushlight.evaluate(found := gradient(function, x, grad))
    assert max(sizes) < weights.nbytes / 4
    if "embedding" in call:
        same(found, grad * weights[: shape[-1]])
    else:
        assert_is_product(found, grad, weights.T if call == "x @ q" else weights)


@pytest.mark.parametrize("call", ["x @ q.T", "(q @ x.mT).mT"])
def test_a_gpu_decodes_a_block_at_a_time(call, gpu, monkeypatch):
    with working_on("cuda"):
        test_no_float_copy_is_made(call, (2, 20), monkeypatch)
        (q, weights), x = sample("q4_0", 700, 1024), torch.randn(20, 1024)
        assert_is_product(eval(call, {"x": from_torch(x), "q": q}), x, weights.T)


@pytest.mark.parametrize("scheme", ["q4_0", "int8"])
def test_adapters_learn_as_on_the_decoded_weights(scheme):
    (table, plain_table), (q, plain) = sample(scheme, 50, 64), sample(scheme, 64, 64)
    text, adapters, found = torch.randint(50, (3, 21)), torch.randn(2, 4, 64) / 20, []
    ours = table, q, from_torch(text), from_torch(adapters)
    theirs = plain_table, plain, text, adapters
    for lib, (table, q, tokens, start) in (rushlight, ours), (torch, theirs):
        down, up = (each.clone().requires_grad_() for each in start)
        optimizer, functional = lib.optim.SGD([down, up], 0.01), lib.nn.functional
        for _ in range(5):
            x = functional.embedding(tokens[:, :-1], table)
            x = (functional.linear(x, q) / 8 + x @ down.T @ up).tanh()
            logits = functional.linear(x, table).flatten(0, 1)
            functional.cross_entropy(logits, tokens[:, 1:].flatten()).backward()
            optimizer.step()
            optimizer.zero_grad()
        found.append([down.detach(), up.detach()])
    same(*found)
    assert not to_torch(found[0][0]).allclose(adapters[0], atol=1e-3)


def test_convolution():
    q, weights = sample("q8_0", 64, 288)
    x, grad = torch.randn(2, 32, 9, 11), torch.randn(2, 64, 5, 6)
    ours = gradient(lambda x: F.conv2d(x, q.view(64, 32, 3, 3), None, 2, 1), x, grad)
    theirs = torch.nn.grad.conv2d_input(x.shape, weights.view(64, 32, 3, 3), grad, 2, 1)
    same(ours, theirs, atol=1e-4)


def test_transforms():
    q, weights = sample("q4_0", 40, 64)
    x, found = torch.randn(3, 64) / 8, []
    for lib, own, input in (rushlight, q, from_torch(x)), (torch, weights, x):
        hessian = lib.func.hessian(lambda x, own=own: (own @ x).sin().sum())
        found.append(lib.vmap(hessian)(input))
    same(*found, atol=1e-4)


def test_a_write_before_the_backward_pass_is_refused():
    q, x = sample("q8_0", 4, 32)[0], rushlight.ones(32, requires_grad=True)
    total = F.linear(x, q).sum()
    q[0] = 0
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        total.backward()


def test_weights_that_are_not_frozen_get_a_float_gradient():
    q, x = sample("q4_0", 4, 32)[0].requires_grad_(), rushlight.randn(32)
    for layer in F.linear, F.quantized_linear:
        (grad,) = rushlight.autograd.grad(layer(x, q).sum(), q)
        assert not grad.is_quantized and grad.equal(x.expand(4, 32))
