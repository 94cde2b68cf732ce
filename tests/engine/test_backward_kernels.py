"""Backward passes at sizes that fuse and use threads: their values, kernels, memory and bits."""

import pytest
import torch

import rushlight
from support import changed, counting, from_torch, same, to_torch

CALLS = """
(x * y).tanh().exp() / (1 + y * y) | x.clamp(0.2, 0.7) ** y | x * y[0] + y[:, :1] | x.softmax(1) * y
x.log_softmax(0) | x.logsumexp(1) | x.var(0) | x.std() | x.norm(dim=1) | x.norm(3, 0) | x.amax(1)
x.max(0).values | x.mean(1) | (x * 0.1 + 0.95).prod(1) | x.cumsum(0) | (x * 0.1 + 0.95).cumprod(0)
(x * 0.1 + 0.95).cumprod(1) | x.logcumsumexp(1) | x.flatten().logcumsumexp(0) | x.cummax(1).values
x.sort().values | x.topk(5).values | x.median(1).values | x.quantile(0.3, 0) | x[rows] | x[x > y]
x.gather(1, places) | x.scatter_add(1, places, y) | x.scatter_reduce(1, places, y, "amax")
x.scatter_reduce(1, places, y, "prod") | x.index_add(0, rows, y) | lib.cat([x, y, x], 1)
x[1:, ::2] * y[:-1, 1::2] | x.unfold(1, 5, 2) | x.T.flip(0).roll(3, 1) | x.repeat(2, 1) | x.tril()
lib.complex(x, y).exp().abs() | lib.complex(x, y).sgn().cumprod(1).real
"""


def _gradients(lib, call):
    torch.manual_seed(0)
    given = {name: torch.rand(520, 600, dtype=torch.float64) for name in "xy"}
    given |= {"rows": torch.randint(520, (520,)), "places": torch.randint(600, (520, 600))}
    own = from_torch if lib is rushlight else torch.clone
    names = {name: own(tensor) for name, tensor in given.items()}
    leaves = [names[name].requires_grad_() for name in "xy"]
    result = eval(call, {"lib": lib, **names})
    weights = own(torch.rand(tuple(result.shape), dtype=torch.float64))
    return lib.autograd.grad(result, leaves, weights, materialize_grads=True)


@pytest.mark.parametrize(
    "call", [c for line in CALLS.strip().splitlines() for c in line.split(" | ")]
)
def test_large_gradients_are_right_and_the_same_with_any_threads(call):
    found = []
    for threads in (1, 2):
        with changed(threads=threads):
            found.append([to_torch(each) for each in _gradients(rushlight, call)])
    assert all(map(torch.equal, *found))
    torch.testing.assert_close(found[0], [each.detach() for each in _gradients(torch, call)])


def _leaf(*shape):
    tensor = rushlight.rand(*shape)
    rushlight.evaluate(tensor)
    return tensor.requires_grad_()


def test_a_chain_has_one_backward_kernel_and_stores_nothing():
    x = y = _leaf(1 << 20)
    with counting() as forward:
        for _ in range(16):
            y = y.tanh()
        loss = y.sum()
        del y
        loss.item()
    with counting() as backward:
        loss.backward()
        rushlight.evaluate(x.grad)
    assert (forward["kernels_run"], backward["kernels_run"]) == (1, 1)
    assert forward["bytes_allocated"] + backward["bytes_allocated"] < 1.1 * x.nbytes


@pytest.mark.parametrize("rows", [lambda x: [x[n] for n in range(64)], lambda x: x.unbind()])
def test_the_gradients_of_rows_are_joined_once(rows):
    x, weights = _leaf(64, 1 << 15), _leaf(64, 1 << 15).detach()
    with counting() as backward:
        rushlight.autograd.backward(rows(x), weights.unbind())
        rushlight.evaluate(x.grad)
    same(x.grad, to_torch(weights))
    assert backward["kernels_run"] <= 64 + 1
    assert backward["bytes_allocated"] < 1.1 * x.nbytes


def test_the_gradient_of_a_gather_fuses_into_its_scatter():
    table, tokens = _leaf(5000, 128), rushlight.randint(5000, (64, 256))
    loss = table[tokens].square().sum()
    loss.item()
    with counting() as backward:
        loss.backward()
        rushlight.evaluate(table.grad)
    assert backward["kernels_run"] <= 4  # The offsets, the zeros, the scatter and `grad` itself.
    assert backward["bytes_allocated"] < 2.2 * table.nbytes  # The rows would take three times it.
