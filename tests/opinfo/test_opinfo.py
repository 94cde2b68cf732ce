import pytest

from opinfo import driver


@pytest.mark.parametrize("kernels", [False, True], ids=["default", "kernels"])
@pytest.mark.parametrize("name", driver.NAMES)
def test_agrees_with_pytorch(name, kernels):
    outcome = driver.run_op(name, kernels=kernels)
    assert not outcome.failures, "\n".join(outcome.failures[:10])
    assert outcome.passed
