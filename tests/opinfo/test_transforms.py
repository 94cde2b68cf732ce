import pytest

import rushlight
from opinfo import driver, transforms
from support import working_on


def _check(name, path):
    outcome = transforms.run_op(name, path)
    assert not outcome.failures, "\n".join(outcome.failures[:10])


@pytest.mark.sampled(4)
@pytest.mark.parametrize("name", driver.NAMES)
def test_forward_mode_and_vmap_agree(name):
    _check(name, "default")


@pytest.mark.sampled(12)
@pytest.mark.parametrize("name", driver.NAMES)
def test_they_agree_when_replayed_and_in_kernels(name):
    for path in ("warm", "kernels"):
        _check(name, path)


@pytest.mark.sampled(12)
@pytest.mark.parametrize("name", driver.NAMES)
def test_they_agree_on_a_gpu(name, gpu):
    with working_on("cuda"):
        _check(name, "gpu")


@pytest.mark.parametrize(
    ("sine", "mode"),
    [
        (lambda x: x.detach().sin(), "forward"),
        (lambda x: x.sin() + ("Batched" in repr(x)), "vmap"),
    ],
)
def test_a_fault_is_noticed(monkeypatch, sine, mode):
    monkeypatch.setattr(rushlight, "sin", sine)
    assert any("not close" in each for each in transforms.run_op("sin", modes=[mode]).failures)
