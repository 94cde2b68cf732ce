"""examples/core.py does what it says, and agrees with the real thing."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import rushlight


@pytest.fixture
def core():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "examples/core.py")))


def kernels_run(core):
    return sum(core.compiled.cache_info()[:2])


def formula(x, w):
    return (((x * w + 1).tanh() - x.sum() * 0.1).exp() * x).sum()


def test_a_chain_waits_and_then_runs_as_one_kernel(core):
    y = (core.Tensor([1.0, 2.0]) * 2 + 1).exp().sum()
    assert kernels_run(core) == 0
    assert y.tolist() == pytest.approx([rushlight.tensor([3.0, 5.0]).exp().sum().item()])
    assert kernels_run(core) == 1


def test_first_and_second_derivatives_are_rushlights(core):
    numbers = [0.5, -1.0, 2.0], [0.3]
    small = [core.Tensor(each) for each in numbers]
    real = [rushlight.tensor(n, dtype=rushlight.float64, requires_grad=True) for n in numbers]
    ours = core.grad(formula(*small), *small)
    theirs = rushlight.autograd.grad(formula(*real), real, create_graph=True)
    ours += core.grad((ours[0] * ours[0]).sum(), *small)
    theirs += rushlight.autograd.grad((theirs[0] * theirs[0]).sum(), real)
    for own, expected in zip(ours, theirs, strict=True):
        assert own.tolist() == pytest.approx(expected.tolist())


def test_its_example_learns(core, capsys):
    core.main()
    assert capsys.readouterr().out == "weight 2.00, bias -0.50: 600 kernels run, 2 compiled\n"
