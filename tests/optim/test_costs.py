"""A step is one pass over each parameter, in place, and leaves nothing pending."""

import pytest

import rushlight
from optim.test_base import lion
from optim.test_optimizers import ELEMENTWISE, samples
from support import changed, counting

SHAPE, NBYTES = (300, 400), 480_000


def is_ready(tensor):
    return rushlight.explain(tensor.detach()) == "nothing is pending"


def with_grads(params):
    for param in params:
        param.grad = rushlight.randn_like(param)
    rushlight.evaluate(*params, *[param.grad for param in params])


@pytest.mark.parametrize("name", ELEMENTWISE)
@pytest.mark.parametrize("dtype", [rushlight.float32, rushlight.bfloat16], ids=str)
def test_one_kernel_and_no_new_buffer(name, dtype):
    params = [rushlight.randn(SHAPE, dtype=dtype, requires_grad=True) for _ in range(2)]
    optimizer = getattr(rushlight.optim, name)(params, **samples(name)[-1])
    for step in range(8):
        with_grads(params)
        optimizer.param_groups[0]["lr"] *= 0.9
        with counting() as grown:
            optimizer.step()
        state = optimizer.state[params[0]].values()
        assert all(map(is_ready, [*params, *state]))
        if step:
            assert (grown["kernels_run"], grown["kernels_compiled"]) == (2, 0)
            assert grown["bytes_allocated"] < 1000


@pytest.mark.parametrize("make", [rushlight.optim.AdamW, lion(rushlight)], ids=["ours", "theirs"])
def test_training_keeps_no_activations(make):
    nn = rushlight.nn
    model = nn.Sequential(nn.LayerNorm(400), nn.Linear(400, 400), nn.Tanh(), nn.Linear(400, 400))
    optimizer = make(model.parameters(), 0.01)
    for _ in range(3):
        optimizer.zero_grad()
        model(rushlight.randn(SHAPE)).square().mean().backward()
        optimizer.step()
        assert all(is_ready(param) and is_ready(param.grad) for param in model.parameters())


@pytest.mark.parametrize("name", [*ELEMENTWISE, "Adafactor"])
def test_a_small_parameter_takes_one_native_call_whatever_the_rate(name):
    params = [rushlight.randn(5, 10, requires_grad=True)]
    optimizer = getattr(rushlight.optim, name)(params, **samples(name)[-1])
    with changed(warm_up=False):
        with_grads(params)
        for _ in range(5):
            optimizer.param_groups[0]["lr"] *= 0.9
            with counting() as grown:
                optimizer.step()
        assert grown["bytes_allocated"] < params[0].nbytes  # So it made no temporary tensor.
