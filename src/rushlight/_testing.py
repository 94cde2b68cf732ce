"""Compares tensors, and says where they differ.

The comparing is NumPy's, so that a test of a kernel does not rest on other kernels.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._core import dtypes
from ._core.dtypes import Array, DType, Scalar
from ._core.quiet import quietly
from ._dispatch import op
from ._ops.creation import strided
from ._ops.sparse.contents import contents_of
from ._ops.sparse.layouts import INDEX_NAMES
from ._prims import Tensor, array_of, cast, from_array

# PyTorch's defaults, as (relative, absolute). Other types must match exactly.
_TOLERANCES = {
    dtypes.float16: (1e-3, 1e-5),
    dtypes.bfloat16: (1.6e-2, 1e-5),
    dtypes.float32: (1.3e-6, 1e-5),
    dtypes.float64: (1e-7, 1e-7),
}
_NUMBER_TYPES = {
    bool: dtypes.bool_,
    int: dtypes.int64,
    float: dtypes.float64,
    complex: dtypes.complex128,
}


@op
def _values(tensor: Tensor) -> Array:
    return np.array(array_of(cast(tensor, dtypes.widened(tensor.dtype))))


def _index(position: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(position, shape)))


def _number_type(thing: object) -> type | None:
    plain = thing.item() if isinstance(thing, np.generic) else thing
    return next((kind for kind in _NUMBER_TYPES if isinstance(plain, kind)), None)


def _is_sequence(thing: object) -> bool:
    return isinstance(thing, Sequence) and not isinstance(thing, str)


def _distance(actual: Array, expected: Array) -> Array:
    if actual.dtype.kind in "fc" or expected.dtype.kind in "fc":
        return np.abs(actual.astype(np.result_type(actual, float)) - expected)  # type: ignore[no-any-return]
    # Python's integers neither wrap nor round.
    return np.abs(actual.astype(object) - expected.astype(object))  # type: ignore[no-any-return]


@dataclass
class _Comparison:
    allow_subclasses: bool
    tolerances: tuple[float, float] | None
    equal_nan: bool
    check_dtype: bool
    check_stride: bool
    check_device: bool
    check_layout: bool

    def faults(self, actual: Any, expected: Any, path: str = "") -> Iterator[str]:
        """Yield a description of each pair of leaves, or of containers, that do not match."""
        fault, keys = None, []
        if _is_sequence(actual) and _is_sequence(expected):
            if len(actual) == len(expected):
                keys = list(range(len(actual)))
            else:
                fault = f"The lengths do not match: {len(actual)} != {len(expected)}."
        elif isinstance(actual, Mapping) and isinstance(expected, Mapping):
            missing = [key for key in expected if key not in actual]
            extra = [key for key in actual if key not in expected]
            if missing or extra:
                fault = f"The keys do not match: {missing} are missing, and {extra} are extra."
            else:
                keys = list(expected)
        elif actual is None or expected is None:
            fault = None if actual is expected else f"Expected {expected} but got {actual}."
        else:
            fault = self._leaf_fault(actual, expected)
        if fault is not None:
            yield f"{fault}\n\nThe failure occurred for item {path}" if path else fault
        for key in keys:
            yield from self.faults(actual[key], expected[key], f"{path}[{key!r}]")

    def _leaf_fault(self, actual: Any, expected: Any) -> str | None:
        first, second = _number_type(actual), _number_type(expected)
        if first and second:
            if self.check_dtype and first is not second:
                return f"The types do not match: {first.__name__} != {second.__name__}."
            types = _NUMBER_TYPES[first], _NUMBER_TYPES[second]
            return self._value_fault(np.array(first(actual)), np.array(second(expected)), types)
        classes = type(actual), type(expected)
        if isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray):
            actual, expected = from_array(actual), from_array(expected)
        are_tensors = isinstance(actual, Tensor) and isinstance(expected, Tensor)
        if not (are_tensors and (self.allow_subclasses or classes[0] is classes[1])):
            raise TypeError(
                f"assert_close: cannot compare {classes[0].__name__} with {classes[1].__name__}; "
                "give two tensors, arrays, numbers, sequences or mappings"
            )
        attributes: list[tuple[str, object, object]] = [("shape", actual.shape, expected.shape)]
        attributes += [("layout", actual.layout, expected.layout)] * self.check_layout
        attributes += [("stride()", actual.stride(), expected.stride())] * self.check_stride
        attributes += [("dtype", actual.dtype, expected.dtype)] * self.check_dtype
        attributes += [("device", actual.device, expected.device)] * self.check_device
        for name, found, wanted in attributes:
            if found != wanted:
                return f"The values for attribute {name!r} do not match: {found} != {wanted}."
        if actual.layout is expected.layout is not strided:
            return self._sparse_fault(actual, expected)
        actual, expected = actual.to_dense(), expected.to_dense()
        return self._value_fault(_values(actual), _values(expected), (actual.dtype, expected.dtype))

    def _sparse_fault(self, actual: Tensor, expected: Tensor) -> str | None:
        """The entries must be the same ones, in the same order."""
        ours, theirs = contents_of(actual), contents_of(expected)
        exact = replace(self, tolerances=(0, 0))
        for name, own, other in zip(
            INDEX_NAMES[actual.layout], ours.indices, theirs.indices, strict=True
        ):
            if fault := exact._leaf_fault(own, other):
                return f"Sparse {name}: {fault}"
        fault = self._leaf_fault(ours.values, theirs.values)
        return fault and f"Sparse values: {fault}"

    def _value_fault(self, actual: Array, expected: Array, types: Sequence[DType]) -> str | None:
        defaults = [_TOLERANCES.get(dtype.to_real(), (0, 0)) for dtype in types]
        rtol, atol = self.tolerances or map(max, *defaults)
        shape, actual, expected = actual.shape, actual.ravel(), expected.ravel()
        unequal = actual != expected
        if self.equal_nan:
            unequal &= (actual == actual) | (expected == expected)
        positions = np.flatnonzero(unequal)
        distance = _distance(actual[positions], expected[positions])
        size = _distance(expected[positions], np.zeros(1, int)).astype(float)
        is_far = ~(np.isfinite(distance.astype(float)) & (distance <= atol + rtol * size))
        if not is_far.any():
            return None
        positions, distance = positions[is_far], distance[is_far]
        relative = distance.astype(float) / size[is_far]
        verdict = "close" if rtol or atol else "equal"
        if shape:
            share = f"{len(positions)} / {actual.size} ({len(positions) / actual.size:.1%})"
            lines = [f"Tensor-likes are not {verdict}!\n", f"Mismatched elements: {share}"]
        else:
            lines = [
                f"Scalars are not {verdict}!\n",
                f"Expected {expected[0]} but got {actual[0]}.",
            ]
        for kind, errors, limit in (("absolute", distance, atol), ("relative", relative, rtol)):
            worst = errors.argmax()
            place = f" at index {_index(positions[worst], shape)}" if shape else ""
            allowance = f" (up to {limit} allowed)" if rtol or atol else ""
            heading = f"Greatest {kind}" if shape else kind.capitalize()
            lines.append(f"{heading} difference: {errors[worst]}{place}{allowance}")
        return "\n".join(lines)


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Assert that `|actual - expected| <= atol + rtol * |expected|` everywhere.

    It takes two tensors, arrays or numbers, or sequences or mappings of them. The default
    tolerances depend on the type, and are PyTorch's. `msg` replaces the message, or edits it.

    >>> x = rushlight.tensor([1.0, 2.0])
    >>> rushlight.testing.assert_close(x + 1e-6, x)
    >>> rushlight.testing.assert_close(x * x, x)
    Traceback (most recent call last):
    AssertionError: Tensor-likes are not close!
    <BLANKLINE>
    Mismatched elements: 1 / 2 (50.0%)
    Greatest absolute difference: 2.0 at index (1,) (up to 1e-05 allowed)
    Greatest relative difference: 1.0 at index (1,) (up to 1.3e-06 allowed)
    """
    __tracebackhide__ = True  # So pytest shows the caller's line.
    if (rtol is None) != (atol is None):
        raise ValueError(f"assert_close: give both rtol and atol or neither, not {rtol=}, {atol=}")
    tolerances = None if rtol is None or atol is None else (rtol, atol)
    comparison = _Comparison(
        allow_subclasses,
        tolerances,
        equal_nan,
        check_dtype,
        check_stride,
        check_device,
        check_layout,
    )
    fault = quietly(next, comparison.faults(actual, expected), None)
    if fault is not None:
        raise AssertionError(fault if msg is None else msg(fault) if callable(msg) else msg)


@op
def differences(
    a: Tensor, b: Tensor, count: int = 1, reverse: bool = False
) -> list[tuple[tuple[int, ...], Scalar, Scalar]]:
    """Return `(index, a's value, b's value)` for the first `count` elements that differ.

    With `reverse`, start from the last element. Two NaNs do not differ.

    >>> x = rushlight.tensor([[1, 2], [3, 4]])
    >>> rushlight.testing.differences(x, x.T, count=5)
    [((0, 1), 2, 3), ((1, 0), 3, 2)]
    """
    shape = a._spec.shape
    if shape != b._spec.shape:
        raise RuntimeError(f"the shapes must be equal, not {list(shape)} and {list(b.shape)}")
    if operator.index(count) < 0:
        raise ValueError(f"count must be 0 or more, not {count}")
    first, second = _values(a).ravel(), _values(b).ravel()
    positions = np.flatnonzero((first != second) & ((first == first) | (second == second)))
    chosen = (positions[::-1] if reverse else positions)[:count]
    return [(_index(each, shape), first[each].item(), second[each].item()) for each in chosen]
