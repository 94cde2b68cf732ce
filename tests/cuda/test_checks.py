"""On a GPU, a bad index raises when the host next waits."""

import math

import pytest

import rushlight
from rushlight import cuda
from rushlight._backends.cuda import checks
from rushlight.nn import functional
from support import working_on


@pytest.fixture(autouse=True)
def on_the_gpu(gpu):
    with working_on("cuda"):
        yield


def look_up(index, size=3):
    return rushlight.ones(size)[rushlight.tensor([index])]


@pytest.mark.parametrize(
    "wait",
    [
        lambda x: x.item(),
        lambda x: x.cpu(),
        lambda x: x.to("cpu", non_blocking=True).tolist(),
        lambda x: x.nonzero(),
        lambda x: cuda.current_stream().synchronize(),
        lambda x: cuda.current_stream().record_event().synchronize(),
    ],
)
def test_each_wait_raises_the_first_failure_once(wait):
    x = look_up(3) + look_up(4)
    line = look_up.__code__.co_firstlineno + 1
    with pytest.raises(RuntimeError, match=f"test_checks.py:{line}, failed: index 3 is out"):
        wait(x)
    assert look_up(-3).item() == 1


def test_ignored_targets_are_not_checked():
    loss = functional.cross_entropy(rushlight.zeros(2, 4), rushlight.tensor([-100, 3]))
    assert loss.item() == pytest.approx(math.log(4))


def test_what_raises_at_the_call(monkeypatch):
    with pytest.raises(IndexError, match="size 0"):
        look_up(0, size=0)
    monkeypatch.setattr(checks, "is_blocking", True)
    with pytest.raises(IndexError, match="index 3 is out of bounds"):
        look_up(3)
