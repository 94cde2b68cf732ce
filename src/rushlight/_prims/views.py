"""Other layouts of the same storage, and new storages with nothing in them."""

from __future__ import annotations

from typing import Any

from .._core import spec as specs
from .._core.dtypes import DType
from .._core.layout import Shape, Strides
from .._core.spec import Spec
from .._lazy import base, state
from .._lazy.base import Tensor
from . import calls
from .calls import Call, Prim
from .derivatives import zero

VIEW, DETACH, EMPTY = Prim("view"), Prim("detach"), Prim("empty")
EMPTY.derivative()(zero)


class ViewCall(Call):
    def __init__(self, spec: Spec, shift: int, prim: Prim = VIEW) -> None:
        self.prim, self.spec, self.shift = prim, spec, shift

    def run(self, operands: list[Any]) -> Tensor:
        return _viewed(operands[0], self.spec, self.shift)


def _viewed(tensor: Tensor, spec: Spec, shift: int) -> Tensor:
    offset = tensor._offset
    if spec.itemsize != tensor._spec.itemsize:
        offset = offset * tensor._spec.itemsize // spec.itemsize
    return base.over(tensor._storage, spec, offset + shift if shift else offset)


def view_with(tensor: Tensor, spec: Spec, shift: int = 0) -> Tensor:
    """Return a view that starts `shift` of its own elements after `tensor` does.

    Bounds are not checked.
    """
    if state.current().interceptor is None:
        return _viewed(tensor, spec, shift)
    return calls.invoke(ViewCall(spec, shift), [tensor])  # type: ignore[no-any-return]


def detached(tensor: Tensor) -> Tensor:
    """Return a view of a whole tensor that no gradient flows through."""
    return calls.invoke(ViewCall(tensor._spec, 0, DETACH), [tensor])  # type: ignore[no-any-return]


def view(
    tensor: Tensor,
    shape: Shape,
    strides: Strides | None,
    shift: int = 0,
    dtype: DType | None = None,
) -> Tensor:
    """Do `view_with`, given the fields of the spec. No strides means contiguous ones."""
    return view_with(tensor, specs.spec_of(dtype or tensor._spec.dtype, shape, strides), shift)


def broadcast(tensor: Tensor, shape: Shape) -> Tensor:
    return view_with(tensor, tensor._spec.broadcast_to(shape))


def pairs_spec(spec: Spec) -> Spec:
    strides = (*[2 * stride for stride in spec.strides], 1)
    return specs.spec_of(spec.dtype.to_real(), (*spec.shape, 2), strides)


def as_pairs(tensor: Tensor) -> Tensor:
    """View a complex tensor as reals, with a last dimension of 2."""
    return view_with(tensor, pairs_spec(tensor._spec))


def part_spec(spec: Spec) -> Spec:
    strides = tuple([2 * stride for stride in spec.strides])
    return specs.spec_of(spec.dtype.to_real(), spec.shape, strides)


def parts(tensor: Tensor) -> tuple[Tensor, Tensor]:
    """Return views of a complex tensor's real and imaginary parts."""
    spec = part_spec(tensor._spec)
    return view_with(tensor, spec), view_with(tensor, spec, 1)


class EmptyCall(Call):
    """Also stands for any prim whose result has no elements."""

    def __init__(self, spec: Spec, alignment: int = 1, prim: Prim = EMPTY) -> None:
        self.prim, self.spec, self.alignment = prim, spec, alignment

    def run(self, operands: list[Any]) -> Tensor:
        spec = self.spec
        value = state.current().device.allocate(spec.high * spec.itemsize, self.alignment)
        return base.holding(value, spec)


def empty(spec: Spec, alignment: int = 1) -> Tensor:
    """Return an uninitialised tensor on the op's device. Its strides must not be negative."""
    return calls.invoke(EmptyCall(spec, alignment), [])  # type: ignore[no-any-return]
