"""Runs a library's function on arrays and on tensors, and compares the two results."""

import array_api_compat
import numpy as np

import rushlight


def assert_same(result, expected, tolerance):
    if isinstance(expected, tuple | list):
        for part, expected_part in zip(result, expected, strict=True):
            assert_same(part, expected_part, tolerance)
        return
    if np.ndim(expected):  # A single number may come back as one.
        assert type(result) is rushlight.Tensor, f"got {type(result)}"
    np.testing.assert_allclose(np.asarray(result), expected, tolerance, tolerance)


def compare(calls, names, arrays, tolerance=1e-6):
    """Evaluate each line of `calls` both ways, then print the namespace that tensors led to."""
    tensors = {name: rushlight.tensor(array) for name, array in arrays.items()}
    failures = []
    for call in filter(None, map(str.strip, calls.splitlines())):
        try:
            assert_same(eval(call, names | tensors), eval(call, names | arrays), tolerance)
        except Exception as error:
            error.add_note(call)
            failures.append(error)
    if failures:
        raise ExceptionGroup("some calls failed", failures)
    print(array_api_compat.array_namespace(*tensors.values()).__name__)
