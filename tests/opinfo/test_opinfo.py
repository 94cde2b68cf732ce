import pytest

import rushlight
from opinfo import driver


@pytest.mark.parametrize("kernels", [False, True], ids=["default", "kernels"])
@pytest.mark.parametrize("name", driver.NAMES)
def test_agrees_with_pytorch(name, kernels):
    outcome = driver.run_op(name, kernels=kernels)
    assert not outcome.failures, "\n".join(outcome.failures[:10])
    assert outcome.agreed["values"]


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
