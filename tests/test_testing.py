"""`rushlight.testing`, whose verdicts are checked against PyTorch's."""

import math

import numpy as np
import pytest
import torch

import rushlight
from rushlight.testing import assert_close, differences
from support import convert

X = torch.tensor([[1.0, 2.0], [0.0, 4.0]])
SPECIAL = torch.tensor([math.inf, -math.inf, math.nan])


def verdict(function, *args, **options):
    try:
        function(*args, **options)
    except (AssertionError, TypeError, ValueError) as error:
        return type(error)
    return None


@pytest.mark.parametrize(
    ("actual", "expected", "options"),
    [
        *[
            ((X + step).to(dtype), X.to(dtype), {})
            for dtype in (torch.half, torch.bfloat16, torch.float, torch.double, torch.cfloat)
            for step in (5e-8, 5e-6, 1e-4)
        ],
        (X * 1.01, X, {"rtol": 0.02, "atol": 0}),
        (X * 2, X, {"rtol": 0.6, "atol": 0}),
        (X, X * 2, {"rtol": 0.6, "atol": 0}),
        (X, X, {"rtol": 1}),
        (X, X.double(), {}),
        (X + 1e-6, X.double(), {"check_dtype": False}),
        (X, X.long(), {"check_dtype": False}),
        (X, X[0], {}),
        (X[:0], X[:0], {}),
        (X, X.T.contiguous().T, {}),
        (X, X.T.contiguous().T, {"check_stride": True}),
        (X > 1, X > 2, {}),
        (X.byte(), X.byte() + 1, {"rtol": 0, "atol": 1}),
        (torch.tensor([2**62]), torch.tensor([2**62 + 1]), {}),
        (SPECIAL, SPECIAL, {}),
        (SPECIAL, SPECIAL, {"equal_nan": True}),
        (SPECIAL, -SPECIAL, {"equal_nan": True}),
        (X[0, :1], SPECIAL[:1], {}),
        (X.numpy(), X.numpy() + 1e-6, {}),
        (X.numpy(), X.numpy() + 1e-3, {}),
        (X, X.numpy(), {}),
        (X[0, 0], 1.0, {}),
        (1, 2, {}),
        (1, 1.0, {}),
        (1, 1.0, {"check_dtype": False}),
        (1 + 1e-9, 1.0, {}),
        (1j, 1.001j, {}),
        (np.float32(1), 1.0, {}),
        (True, False, {}),
        (None, None, {}),
        ("a", "a", {}),
        ([X, 1], (X, 1), {}),
        ([X], [X, X], {}),
        ({"a": X, "b": [X]}, {"b": [X], "a": X}, {}),
        ({"a": X}, {"b": X}, {}),
    ],
)
def test_verdict_is_pytorchs(actual, expected, options):
    ours = verdict(assert_close, *convert((actual, expected), {}), **options)
    assert ours is verdict(torch.testing.assert_close, actual, expected, **options)


def test_message_locates_the_worst_elements():
    actual, expected = rushlight.tensor([[2, 5], [9, 60]]), rushlight.tensor([[1, 5], [9, 50]])
    with pytest.raises(AssertionError) as caught:
        assert_close({"a": [actual]}, {"a": [expected]})
    for part in ("2 / 4", "10 at index (1, 1)", "1.0 at index (0, 0)", "item ['a'][0]"):
        assert part in str(caught.value)


def test_message_can_be_replaced_or_edited():
    with pytest.raises(AssertionError, match=r"^mine$"):
        assert_close(1, 2, msg="mine")
    with pytest.raises(AssertionError, match=r"(?s)^layer 3: .*Expected 2 but got 1"):
        assert_close(1, 2, msg=lambda text: f"layer 3: {text}")


def test_differences():
    a = rushlight.tensor([[1, math.nan, 3], [4, 5, 6]], dtype=rushlight.bfloat16)
    b = rushlight.tensor([[0, math.nan, 3], [9, 5, 7]])
    every = [((0, 0), 1, 0), ((1, 0), 4, 9), ((1, 2), 6, 7)]
    assert differences(a, b) == every[:1]
    assert differences(a, b, 10) == every
    assert differences(a, b, 2, reverse=True) == every[:0:-1]
    assert differences(a, a) == differences(a, b, 0) == []
    with pytest.raises(RuntimeError, match=r"differences: .*\[2, 3\] and \[3\]"):
        differences(a, b[0])
    with pytest.raises(ValueError, match="not -1"):
        differences(a, b, -1)
