"""Ops that move, choose or make data do the same when they are replayed, and on the meta device."""

from pathlib import Path

import numpy as np
import pytest
import torch

import rushlight
from opinfo.driver import tensors_in
from support import changed, convert, same, to_torch, working_on

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FIXED, RANDOM, VARYING = (
    [call for line in group.splitlines()[1:] for call in line.split(" | ")]
    for group in Path(__file__).with_name("data_calls.txt").read_text().split("\n\n")[1:]
)


def operands(seed):
    torch.manual_seed(seed)
    return {
        "x": torch.rand(5, 10),
        "y": torch.rand(5, 10),
        "h": torch.randint(9, (5, 10)).half(),
        "z": torch.rand(5, 10, dtype=torch.complex64),
        "y3": torch.rand(3, 10),
        "v": torch.rand(10),
        "v3": torch.rand(3),
        "one": torch.rand(()),
        "edges": torch.rand(6).sort().values,
        "mask": torch.rand(5, 10) < 0.5,
        "alternate": torch.arange(5) % 2 == 0,
        "at": torch.randint(5, ()),
        "rows": torch.randperm(5)[:3],
        "places": torch.randint(10, (5, 10)),
        "order": torch.rand(5, 10).argsort(),
        "twos": torch.full((5,), 2),
        "many": [torch.rand(3) for _ in range(20)],
    }


def names_for(lib, tensors):
    return {"lib": lib, "array": np.arange(6.0), "generator": lib.Generator(), **tensors}


def run(call, names):
    """Return what a call gives or, if it is an assignment, its target."""
    if " = " not in call and " += " not in call:
        return eval(call, names)
    exec(call, names)
    return names["x"]


@pytest.mark.parametrize("call", FIXED + VARYING)
def test_a_replay_follows_new_data(call):
    with changed(warm_up=False):
        for seed in range(4):
            tensors = operands(seed)
            ours = run(call, names_for(rushlight, convert(tensors, {})))
            same(ours, run(call, names_for(torch, tensors)))


@pytest.mark.parametrize("call", RANDOM)
def test_a_replay_draws_the_next_numbers(call):
    def draws(**controls):
        rushlight.manual_seed(3)
        names = names_for(rushlight, convert(operands(0), {}))
        with changed(**controls):
            return [to_torch(run(call, names)) for _ in range(4)]

    expected = draws(small=0)
    assert not expected[0].equal(expected[-1])
    for controls in ({}, {"warm_up": False}):
        assert all(map(torch.equal, draws(**controls), expected))


@pytest.mark.parametrize("call", FIXED + RANDOM + VARYING)
def test_the_meta_device_gives_the_same_layouts(call):
    def layouts(device):
        with working_on(device):
            found = list(tensors_in(run(call, names_for(rushlight, convert(operands(0), {})))))
        assert {each.device.type for each in found} <= {device}
        return [(each.dtype, each.shape, each.stride()) for each in found]

    state = rushlight.get_rng_state()
    if call in VARYING:
        with pytest.raises(NotImplementedError, match="meta tensor"):
            layouts("meta")
    else:
        found = layouts("meta")
        assert rushlight.get_rng_state().equal(state)
        assert found == layouts("cpu")


@pytest.mark.parametrize(
    ("call", "spoil", "error"),
    [
        ("x[rows]", "rows[1] = 5", "index 5 is out of bounds"),
        ("x[rows] = y3", "rows[2] = -6", "index -6 is out of bounds"),
        ("x.scatter_add_(1, places.T.T[:, ::2], y)", "places[4, 8] = 10", "index 10 is out of"),
        ("x.bernoulli_(y)", "y[2, 2] = 2", "one is 2"),
        ("x.quantile(v3)", "v3[0] = -1", "q holds -1"),
    ],
)
def test_a_replay_still_checks_its_data(call, spoil, error):
    names = names_for(rushlight, convert(operands(0), {}))
    with changed(warm_up=False):
        for _ in range(3):
            run(call, names)
        before, state = run(spoil, names).clone(), rushlight.get_rng_state()
        with pytest.raises((IndexError, RuntimeError), match=error):
            run(call, names)
    assert names["x"].equal(before) and rushlight.get_rng_state().equal(state)
