"""What the simulations show of checks that do not wait: no stray access, and no failure lost."""

import math

import pytest

import rushlight
from cuda.emulated import emulated
from cuda.simulated import simulated_gpus
from cuda.simulated_runtime import Runtime, machine
from cuda.test_checks import look_up
from rushlight import cuda
from rushlight._backends.cuda import checks
from rushlight.nn import functional
from support import working_on

FAR = 1 << 40
MISTAKES = {
    "F.embedding(i, x)": f"index {FAR} is out of bounds for dimension 0 with size 3",
    "x[-i]": f"index -{FAR} is out",
    "x.gather(1, i.int()[None] - 1)": "index -1 is out",
    "x.clone().index_add_(0, i, x)": f"index {FAR} is out",
    "x.clone().index_put_((i,), x)": f"index {FAR} is out",
    "F.cross_entropy(x, i, x[0].detach())": f"target {FAR} is out of range",
    "F.one_hot(i, 3)": f"class {FAR} is out of range",
    "F.binary_cross_entropy(x, x * nan)": "the target has nan, outside 0 to 1",
}


@pytest.fixture
def routed():
    with simulated_gpus("routed"), working_on("cuda"):
        yield


def test_a_mistake_stays_in_bounds_and_raises_later():
    """The emulator faults at any access that is out of bounds."""
    with emulated():
        x, i = rushlight.ones(3, 3, requires_grad=True), rushlight.tensor([1, FAR, 2])
        for program, complaint in MISTAKES.items():
            before = machine.waits
            result = eval(program, {"F": functional, "x": x, "i": i, "nan": math.nan})
            if result.requires_grad:
                rushlight.evaluate(*rushlight.autograd.grad(result.sum(), x))
            rushlight.evaluate(result)
            assert machine.waits == before, program
            with pytest.raises(RuntimeError, match=f"earlier op on cuda:0, .*{complaint}"):
                cuda.synchronize()


@pytest.mark.usefixtures("routed")
def test_a_replayed_op_checks_too_and_on_its_own_stream():
    with cuda.Stream():
        results = [look_up(index) for index in (0, 1, 2, 0, 1, 7)]
    assert rushlight.ones(1).item() == 1
    with pytest.raises(RuntimeError, match="index 7 is out"):
        results[-1].item()


@pytest.mark.usefixtures("routed")
def test_checks_that_have_passed_do_not_pile_up():
    look_up(5)
    for _ in range(5):
        Runtime.deviceSynchronize()  # The GPU catches up, though nobody waits for it.
        look_up(1)
    assert len(checks._under_way) == 1
    with pytest.raises(RuntimeError, match="index 5 is out"):
        cuda.synchronize()
