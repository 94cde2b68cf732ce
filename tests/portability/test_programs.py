"""Results and gradients, beside those that PyTorch gave on the host."""

import numpy as np
import pytest

import rushlight
from portability.programs import DTYPES, PROGRAMS, results

SHORT = {"power", "product", "softmax", "casts", "convolution"}
CASES = [
    pytest.param(name, dtype, marks=[pytest.mark.short] * (name in SHORT and dtype == "float32"))
    for dtype in DTYPES
    for name in PROGRAMS
]


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_agrees_with_pytorch(name, dtype, request):
    """Floats agree to 100 roundings of the largest element, and integers exactly."""
    with np.load(request.config.getoption("expected")) as saved:
        expected = [saved[key] for key in saved if key.startswith(f"{name} {dtype} ")]
    for ours, theirs in zip(results(rushlight, name, dtype), expected, strict=True):
        error = 100 * np.finfo(theirs.dtype).eps if theirs.dtype.kind == "f" else 0
        atol = error * np.abs(theirs).max()
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=atol, strict=True)
