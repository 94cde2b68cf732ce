import pytest

import rushlight
from opinfo import driver, gradients
from rushlight._ops.elementwise import trigonometric
from support import working_on


def _check(outcome):
    assert not outcome.failures, "\n".join(outcome.failures[:10])


@pytest.mark.parametrize("name", driver.NAMES)
def test_derivatives_agree_with_pytorch(name):
    _check(gradients.run_op(name))


@pytest.mark.sampled(5)
@pytest.mark.parametrize("path", ["warm", "kernels"])
@pytest.mark.parametrize("name", driver.NAMES)
def test_derivatives_agree_when_replayed_and_in_kernels(name, path):
    _check(gradients.run_op(name, path))


@pytest.mark.sampled(4)
@pytest.mark.parametrize("name", driver.NAMES)
def test_derivatives_agree_on_a_gpu(name, gpu):
    with working_on("cuda"):
        _check(gradients.run_op(name, "gpu"))


@pytest.mark.parametrize(
    ("sine", "mode", "complaint"),
    [
        (lambda x: trigonometric.sin(x.detach()), "first", "requires_grad is [False]"),
        (lambda x: trigonometric.sin(x.detach()) + x * 0, "first", "not close"),
        (lambda x: x * x.detach().cos(), "second", "is None"),
        (lambda x: trigonometric.sin(x * 1), "changes", "we allow a change"),
        (lambda x: (trigonometric.sin(x) + 2).log().exp(), "changes", "only we refuse"),
    ],
)
def test_a_fault_is_noticed(monkeypatch, sine, mode, complaint):
    monkeypatch.setattr(rushlight, "sin", sine)
    monkeypatch.setattr("opinfo.modes.STRICT_NAMES", "sin" if "allow" in complaint else "")
    outcome = gradients.run_op("sin", everything=True, modes=[mode])
    assert any(complaint in failure for failure in outcome.failures)
