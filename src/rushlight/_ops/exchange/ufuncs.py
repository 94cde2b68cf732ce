"""NumPy's ufuncs on tensors. They run as ops, in the types that NumPy would use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._dispatch import op
from ..._prims import Tensor, is_followed
from .. import elementwise
from ..linalg import matmul
from . import reductions
from .arrays import numpy_dtype
from .operands import WEAK_SCALARS, dtype_of, in_dtype, plain
from .through_numpy import REFUSALS, NoMapping, call_numpy


def _sign(input: Tensor) -> Tensor:
    return elementwise.where(input.isnan(), input, input.sign())


def _power(base: Tensor, exponent: Tensor) -> Tensor:
    is_integer = base._spec.dtype._is_integer
    if (exponent._spec.shape or is_followed(exponent)) and not is_integer:
        return base.pow(exponent)
    if exponent._spec.shape or (is_integer and exponent < 0):  # NumPy refuses a negative one.
        raise NoMapping
    return base.pow(exponent.item())  # A number, so that a square is one multiplication.


def _reciprocal(input: Tensor) -> Tensor:
    if input._spec.dtype._is_integer:
        raise NoMapping
    return input.reciprocal()


_SAME_NAMES = """
    absolute add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and bitwise_or
    bitwise_xor ceil copysign cos cosh deg2rad divide exp exp2 expm1 float_power floor floor_divide
    fmax fmin fmod gcd greater greater_equal hypot isfinite isinf isnan lcm less less_equal log
    log10 log1p log2 logaddexp logaddexp2 logical_and logical_not logical_or logical_xor maximum
    minimum multiply negative nextafter not_equal positive rad2deg remainder signbit sin sinh sqrt
    square subtract tan tanh trunc
"""
_OPS: dict[np.ufunc, Callable[..., Tensor]] = {
    **{getattr(np, name): getattr(elementwise, name) for name in _SAME_NAMES.split()},
    np.conjugate: lambda input: input.conj_physical().clone(),
    np.degrees: elementwise.rad2deg,
    np.equal: elementwise.eq,
    np.fabs: elementwise.abs,
    np.invert: elementwise.bitwise_not,
    np.left_shift: elementwise.bitwise_left_shift,
    np.matmul: matmul,
    np.positive: lambda input: input.clone(),
    np.power: _power,
    np.radians: elementwise.deg2rad,
    np.reciprocal: _reciprocal,
    np.right_shift: elementwise.bitwise_right_shift,
    np.rint: elementwise.round,
    np.sign: _sign,
}
_REDUCTIONS: dict[np.ufunc, Callable[..., Tensor]] = {
    np.add: reductions.total,
    np.multiply: reductions.product,
    np.maximum: reductions.largest,
    np.minimum: reductions.smallest,
}
_REFLECTED_OPERATORS: dict[np.ufunc, str] = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.divide: "__rtruediv__",
    np.floor_divide: "__rfloordiv__",
    np.remainder: "__rmod__",
    np.power: "__rpow__",
    np.bitwise_and: "__rand__",
    np.bitwise_or: "__ror__",
    np.bitwise_xor: "__rxor__",
    np.left_shift: "__rlshift__",
    np.right_shift: "__rrshift__",
}
_REFLECTED_COMPARISONS: dict[np.ufunc, str] = {
    np.equal: "__eq__",
    np.not_equal: "__ne__",
    np.less: "__gt__",
    np.less_equal: "__ge__",
    np.greater: "__lt__",
    np.greater_equal: "__le__",
}


@op
def _as_op(ufunc: np.ufunc, options: dict[str, Any], *inputs: Any) -> Tensor:
    """Return a new tensor, which suits any `out`."""
    (out,) = options.get("out", (None,))
    is_known = ufunc in _OPS and options.keys() <= {"out", "dtype", "casting"}
    if not (is_known and isinstance(out, Tensor | None)):
        raise NoMapping
    operands = [plain(each) for each in inputs]
    given = [type(each) if type(each) in WEAK_SCALARS else dtype_of(each) for each in operands]
    wanted = None if options.get("dtype") is None else np.dtype(options["dtype"])
    *working, _ = ufunc.resolve_dtypes(
        (*given, None if out is None else numpy_dtype(out)),
        signature=(*[None] * ufunc.nin, wanted),
        casting=options.get("casting", "same_kind"),
    )
    if len(set(working)) > 1:
        raise NoMapping
    return _OPS[ufunc](*in_dtype(operands, working[0]))


def run_ufunc(ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """Run a ufunc with NumPy's meaning throughout, as an op if there is one."""
    try:
        if method == "__call__":
            result, (out,) = _as_op(ufunc, options, *inputs), options.get("out", (None,))
            return result if out is None else out.copy_(result)
        if method == "reduce" and ufunc in _REDUCTIONS:
            return _REDUCTIONS[ufunc](*inputs, **({"axis": 0} | options))
    except REFUSALS:
        pass
    return call_numpy(getattr(ufunc, method), inputs, options, gives_tensors=True)


def _reflected_operator(ufunc: np.ufunc, left: Any) -> str | None:
    """Name the tensor's operator, if this call is how `numpy_scalar * tensor` and such arrive."""
    if isinstance(left, np.number | np.bool_):
        return _REFLECTED_OPERATORS.get(ufunc)
    if type(left) is np.ndarray and not left.ndim and left.dtype.kind in "biufc":
        return _REFLECTED_COMPARISONS.get(ufunc)
    return None


def array_ufunc(self: Tensor, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """Run one of NumPy's ufuncs, with NumPy's result type, and give a tensor.

    A NumPy scalar on the left of an operator counts as a Python number, as in PyTorch.

    >>> numpy.sqrt(rushlight.tensor([4]))
    tensor([2.], dtype=torch.float64)
    >>> numpy.float64(2) * rushlight.ones(1)
    tensor([2.])
    """
    if method == "__call__" and not options and (name := _reflected_operator(ufunc, inputs[0])):
        result = getattr(self, name)(inputs[0].item())
        if result is not NotImplemented:
            return result
    return run_ufunc(ufunc, method, *inputs, **options)
