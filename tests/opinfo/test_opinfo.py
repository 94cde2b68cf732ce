import itertools
import warnings

import pytest

import rushlight
from opinfo import driver
from support import changed


@pytest.mark.parametrize(
    "kernels", [False, pytest.param(True, marks=pytest.mark.sampled(3))], ids=["default", "kernels"]
)
@pytest.mark.parametrize("name", driver.NAMES)
def test_agrees_with_pytorch(name, kernels):
    outcome = driver.run_op(name, kernels=kernels)
    assert not outcome.failures, "\n".join(outcome.failures[:10])
    assert outcome.agreed["values"]


@pytest.mark.parametrize("name", driver.NAMES)
def test_a_replay_on_other_data_agrees_with_pytorch(name):
    outcome = driver.Outcome()
    with warnings.catch_warnings(action="ignore"), changed(warm_up=False):
        for info, seed in itertools.product(driver.database()[name], (*driver.REHEARSED_SEEDS, 0)):
            cases = (each for each in driver.cases(info, False, True, seed) if each.form != "error")
            outcome.cover(info, itertools.islice(cases, 3), [])
    assert not outcome.failures, "\n".join(outcome.failures[:10])
    assert outcome.agreed


@pytest.mark.parametrize("name", [name for name in driver.ALL_NAMES if name not in driver.NAMES])
def test_a_few_cases_of_an_op_that_is_left_to_the_sweep(name):
    outcome, info = driver.Outcome(), driver.database()[name][0]
    cases = (each for each in driver.cases(info, False, True) if each.dtype is driver.torch.float32)
    with warnings.catch_warnings(action="ignore"):
        outcome.cover(info, itertools.islice(cases, 3), ["function"])
    assert not outcome.failures, "\n".join(outcome.failures)


def test_a_wrong_value_fails_in_a_lambda_too(monkeypatch):
    real = rushlight.where
    monkeypatch.setattr(rushlight, "where", lambda mask, a, b, **out: real(mask, b, a, **out))
    assert any("not close" in failure for failure in driver.run_op("where").failures)


def test_a_call_that_pytorch_refuses_fails(monkeypatch):
    (info,) = driver.database()["nn.functional.embedding"]
    monkeypatch.setattr(info, "op", driver.torch.nn.functional.embedding)  # The wrong way round.
    failures = driver.run_op(info.name).failures
    assert "NoAnswerError: PyTorch says" in failures[0]
    assert failures[-1].endswith("[function] has no case whose values agree")
