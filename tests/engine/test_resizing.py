"""A program that comes back with new sizes gets the planner's plan, without the planner."""

import math
import random

import pytest

import rushlight
from engine import chains
from rushlight._schedule.plan import CpuPlanner
from rushlight._schedule.symbols import Formula
from support import checked_resizing, from_torch, same


def shrinking_block(lib, x):
    x = x.clone()
    x[1:, 1:] -= x[1:, :1] * x[:1, 1:]
    return x


def joined(lib, x):
    return lib.cat([x[:9] * 2, x[7:].abs()]).sum(1)[3:] + 1


@pytest.mark.parametrize("chain", [*chains.ELEMENTWISE, *chains.REDUCING, shrinking_block, joined])
def test_a_resized_plan_is_the_planners(chain):
    choose = random.Random(0)
    with checked_resizing() as resized:
        for step in range(24):
            x = chains.matrix(400 + 7 * step, choose.choice([64, 65, choose.randrange(50, 300)]))
            same(chain(rushlight, from_torch(x)), chain(chains.torch, x), atol=2e-4, rtol=1e-4)
    assert len(resized) >= 6


def test_a_loop_over_new_sizes_seldom_plans(monkeypatch):
    plans, plan = [], CpuPlanner.__init__
    monkeypatch.setattr(CpuPlanner, "__init__", lambda *given: plans.append(plan(*given)))
    rushlight.evaluate(x := rushlight.arange(60_000, dtype=rushlight.float64))
    for size in range(50_000, 50_200):
        assert (x[:size] - x[:size].mean()).max().item() == (size - 1) / 2
    assert len(plans) <= 10


def test_a_formula_declines_inputs_that_take_another_path():
    def compute(a, b):
        return [math.ceil(a / b), len({a - 1: 0, b: 0, 3: 0}), max(a, 2 * b) % 7]

    formula = Formula([50, 9])
    formula.finish(compute(*formula.inputs), range(4))
    assert formula([100, 30]) == compute(100, 30)
    assert formula([100, 60]) is None
    assert formula([4, 2]) is None and formula([100, 3]) is None
