"""Makes complex tensors, and takes them apart."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from ..._core import dtypes
from ..._core.dtypes import DType
from ..._dispatch import op, overridable
from ..._dispatch.signs import CONJUGATED, NEGATED, applied, conjugated, with_signs
from ..._kernel.primitives import MUL, NEG
from ..._prims import (
    Operand,
    Tensor,
    apart,
    apply,
    as_operand,
    as_pairs,
    assign,
    composite,
    join_parts,
    offset_of,
    parts,
    result_spec,
    view,
)
from ..checks import check_same_dtype
from .common import dtype_of, unchanged
from .trigonometric import COS, SIN

__all__ = [
    "complex",
    "conj",
    "conj_physical",
    "imag",
    "is_conj",
    "is_neg",
    "polar",
    "real",
    "resolve_conj",
    "resolve_neg",
    "view_as_complex",
    "view_as_real",
]

Parameters = ParamSpec("Parameters")


def _complex_dtype(dtype: DType) -> DType:
    if dtype is not dtypes.float32 and dtype is not dtypes.float64:
        raise RuntimeError(f"the parts must be float32 or float64, but got {dtype}")
    return dtype.to_complex()


def _with_exact_out(function: Callable[Parameters, Tensor]) -> Callable[Parameters, Tensor]:
    """Make an op of two real tensors refuse an `out` of another precision, rather than convert."""

    @wraps(function)
    def checked(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Tensor:
        out = kwargs.get("out")
        part = next((each for each in (*args, *kwargs.values()) if each is not out), None)
        if isinstance(out, Tensor) and isinstance(part, Tensor):
            wanted, given = part._spec.dtype, out._spec.dtype
            if given.to_real() is not wanted:
                raise RuntimeError(
                    f"{function.__name__}: out is {given}, but the parts are {wanted}"
                )
        return function(*args, **kwargs)

    function._shown_as = checked  # type: ignore[attr-defined]
    return checked


@_with_exact_out
@op
def complex(real: Tensor, imag: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `real + imag * 1j`.

    >>> rushlight.complex(rushlight.tensor([1.0]), rushlight.tensor([2.0]))
    tensor([1.+2.j])
    """
    check_same_dtype(dtype_of(real), dtype_of(imag))
    return join_parts(real, imag, result_spec([real, imag], _complex_dtype(real._spec.dtype)))


@_with_exact_out
@op
def polar(abs: Tensor, angle: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the complex numbers with these sizes and angles.

    >>> rushlight.polar(rushlight.tensor([2.0]), rushlight.tensor([1.0]))
    tensor([1.0806+1.6829j])
    """
    check_same_dtype(dtype_of(abs), dtype_of(angle))
    spec = result_spec([abs, angle], _complex_dtype(abs._spec.dtype))
    abs, angle = apart(abs), apart(angle)
    return join_parts(apply(MUL, abs, apply(COS, angle)), apply(MUL, abs, apply(SIN, angle)), spec)


def _part(input: Tensor, number: int, is_negated: object) -> Tensor:
    part = parts(input)[number]
    return with_signs(part, NEGATED) if is_negated else part


@op(aliases=True, sees_signs=True)
def real(input: Tensor) -> Tensor:
    """Return a view of the real parts.

    >>> rushlight.tensor([1 + 2j]).real
    tensor([1.])
    """
    return _part(input, 0, input._signs & NEGATED) if dtype_of(input).is_complex else input


@op(aliases=True, sees_signs=True)
def imag(input: Tensor) -> Tensor:
    """Return a view of the imaginary parts of a complex tensor.

    >>> rushlight.tensor([1 + 2j]).imag
    tensor([2.])
    """
    if not dtype_of(input).is_complex:
        raise RuntimeError(f"the tensor must be complex, but it is {input._spec.dtype}")
    return _part(input, 1, input._signs in (CONJUGATED, NEGATED))


@op(writes=True)
def set_real(input: Tensor, value: Operand) -> None:
    assign(real(input), as_operand(value))


@op(writes=True)
def set_imag(input: Tensor, value: Operand) -> None:
    assign(imag(input), as_operand(value))


@op
def conjugate(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the conjugates as a new tensor even if they are real, as filling `out` needs."""
    dtype = dtype_of(input)
    if not dtype.is_complex:
        return unchanged(input)
    x, y = parts(input)
    return join_parts(x, apply(NEG, y), result_spec([input], dtype))


@op(aliases=True)
def conj(input: Tensor) -> Tensor:
    """Return a view that shows the complex conjugates. A real tensor gives itself.

    >>> rushlight.tensor([1 + 2j]).conj()
    tensor([1.-2.j])
    """
    return conjugated(input) if dtype_of(input).is_complex else input


@overridable
def conj_physical(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the complex conjugates, as a copy. A real tensor gives itself.

    >>> rushlight.tensor([1 + 2j]).conj_physical()
    tensor([1.-2.j])
    """
    return conjugate(input, out=out) if out is not None or dtype_of(input).is_complex else input


@composite
def _as_shown(stored: Tensor, *, signs: int) -> Tensor:
    return applied(stored, signs)


@_as_shown.derivative("stored")
def _of_shown(grad: Tensor) -> Tensor:
    """The gradient of a view is that of the elements that it shows, and so is its copy's."""
    return grad


def _resolved(view: Tensor) -> Tensor:
    return _as_shown(with_signs(view, 0), signs=view._signs)


@op(sees_signs=True)
def resolve_conj(input: Tensor) -> Tensor:
    """Return a plain copy of a conjugated view, and any other tensor as it is.

    >>> rushlight.tensor([1 + 2j]).conj().resolve_conj().is_conj()
    False
    """
    return _resolved(input) if is_conj(input) else input


@op(sees_signs=True)
def resolve_neg(input: Tensor) -> Tensor:
    """Return a plain copy of a negated view, and any other tensor as it is.

    >>> rushlight.tensor([1 + 2j]).conj().imag.resolve_neg()
    tensor([-2.])
    """
    return _resolved(input) if is_neg(input) else input


@op(sees_signs=True)
def is_conj(input: Tensor) -> bool:
    """Say whether a tensor is a view that shows its storage's elements conjugated.

    >>> rushlight.tensor([1 + 2j]).conj().is_conj()
    True
    """
    return bool(input._signs & CONJUGATED)


@op(sees_signs=True)
def is_neg(input: Tensor) -> bool:
    """Say whether a tensor is a view that shows its storage's elements negated.

    >>> rushlight.tensor([1 + 2j]).conj().imag.is_neg()
    True
    """
    return bool(input._signs & NEGATED)


@op(aliases=True, sees_signs=True)
def view_as_real(input: Tensor) -> Tensor:
    """View a complex tensor as reals, with a new last dimension for the two parts.

    A conjugated view gives a read-only copy.

    >>> rushlight.view_as_real(rushlight.tensor([1 + 2j]))
    tensor([[1., 2.]])
    """
    if not dtype_of(input).is_complex:
        raise RuntimeError(f"the tensor must be complex, but it is {input._spec.dtype}")
    if input._signs:
        input = _resolved(input)
        input._storage.value.is_read_only = True  # A write to the copy would be lost.
    return as_pairs(input)


@op(aliases=True)
def view_as_complex(input: Tensor) -> Tensor:
    """View a tensor whose last dimension holds adjacent pairs as complex numbers.

    >>> rushlight.view_as_complex(rushlight.tensor([[1.0, 2.0]]))
    tensor([1.+2.j])
    """
    dtype, spec = _complex_dtype(dtype_of(input)), input._spec
    if spec.shape[-1:] != (2,):
        raise RuntimeError(
            f"the last dimension must have size 2, but the shape is {list(spec.shape)}"
        )
    shape, strides = spec.shape[:-1], spec.strides[:-1]
    steps = [stride for size, stride in zip(shape, strides, strict=True) if size != 1]
    if spec.strides[-1] != 1 or any(step % 2 for step in (*steps, offset_of(input))):
        raise RuntimeError(
            "the last stride must be 1, and the other strides and the storage offset even, but "
            f"they are {list(spec.strides)} and {offset_of(input)}"
        )
    return view(input, shape, tuple([stride // 2 for stride in strides]), 0, dtype)
