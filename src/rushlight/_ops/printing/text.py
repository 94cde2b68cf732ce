"""Lays a tensor out as text, as PyTorch does."""

from __future__ import annotations

import textwrap
from typing import Any

from ..._batching.unwrapping import levels_of, unwrapped
from ..._core import dtypes
from ..._core.dtypes import Array
from ..._core.settings import settings
from ..._dispatch import op
from ..._prims import Tensor, is_batched, view
from ..conversion.python import item
from ..precision import values_of
from ..quantized import queries as quantized
from ..quantized.packed import unreadable_reason
from .numbers import ComplexStyle, Style
from .options import options


def _corners(tensor: Tensor, is_cut: list[bool]) -> Array:
    """Return the elements that are shown, reading only both ends of each dimension that is cut."""
    spec, edge = tensor._spec, options.edgeitems
    shape: list[int] = []
    strides: list[int] = []
    for size, stride, cut in zip(spec.shape, spec.strides, is_cut, strict=True):
        if cut:
            shape += [2, edge]
            strides += [(size - edge) * stride, stride]
        elif size > 1:
            shape.append(size)
            strides.append(stride)
    shown = [2 * edge if cut else size for size, cut in zip(spec.shape, is_cut, strict=True)]
    return values_of(view(tensor, tuple(shape), tuple(strides))).reshape(shown)


def _block(rows: Any, is_cut: list[bool], style: Style | ComplexStyle, indent: int) -> str:
    """Write nested lists of numbers, whose opening bracket is in column `indent`."""
    if not is_cut:
        return style.write(rows)
    pieces = [_block(row, is_cut[1:], style, indent + 1) for row in rows]
    is_innermost = len(is_cut) == 1
    if is_cut[0]:
        pieces.insert(options.edgeitems, " ..." if is_innermost and pieces else "...")
    if is_innermost:
        count = max(1, int((options.linewidth - indent) // (style.width + 2)))
        pieces = [", ".join(pieces[at : at + count]) for at in range(0, len(pieces), count)]
    separator = "," + "\n" * max(1, len(is_cut) - 1) + " " * (indent + 1)
    return f"[{separator.join(pieces)}]"


@op(is_differentiable=False)
def elements(tensor: Tensor, indent: int) -> str:
    """Write the elements, whose opening bracket is in column `indent`."""
    spec = tensor._spec
    if tensor.is_meta or not spec.numel:
        return "..." if tensor.is_meta else "[]"
    is_long = spec.numel > options.threshold
    is_cut = [is_long and size > 2 * options.edgeitems for size in spec.shape]
    shown = _corners(tensor, is_cut)
    style = ComplexStyle(shown) if spec.dtype.is_complex else Style(shown)
    return _block(shown.tolist(), is_cut, style, indent)


def _remarks(tensor: Tensor) -> list[str]:
    """Return what the elements alone do not tell."""
    if tensor._storage.value.packed is not None:
        return quantized.remarks(tensor)
    spec, default = tensor._spec, settings.default_dtype
    if tensor.is_meta:
        shows_shape, shows_type = False, spec.dtype is default
    elif spec.numel:
        shows_shape = options.edgeitems > 0
        shows_type = spec.dtype in (default, default.to_complex(), dtypes.int64, dtypes.bool_)
    else:
        shows_shape, shows_type = len(spec.shape) == 1, spec.dtype is default
    remarks = [] if shows_shape else [f"size={spec.shape}"]
    return remarks if shows_type else [*remarks, f"dtype={spec.dtype}"]


def _history(tensor: Tensor) -> tuple[str, ...]:
    if (node := tensor.grad_fn) is not None:
        return (f"grad_fn=<{node.name()}>",)
    return ("requires_grad=True",) if tensor.requires_grad else ()


def describe(self: Tensor, *, tensor_contents: str | None = None) -> str:
    """Return the tensor as text. A long one shows only its corners: see `set_printoptions`.

    >>> rushlight.arange(2000)
    tensor([   0,    1,    2,  ..., 1997, 1998, 1999])
    """
    if is_batched(self):
        samples = describe(unwrapped(self, levels := levels_of(self)))
        return f"BatchedTensor(levels={len(levels)}, value=\n{textwrap.indent(samples, '    ')}\n)"
    name = type(self).__name__
    return _text(
        self, "tensor(" if name == "Tensor" else f"{name}(", tensor_contents, _history(self)
    )


@op(is_differentiable=False)
def _text(self: Tensor, text: str, tensor_contents: str | None, history: tuple[str, ...]) -> str:
    if reason := unreadable_reason(self):
        return f"{text}<{reason}>, size={self._spec.shape})"
    indent = len(text)
    text += elements(self, indent) if tensor_contents is None else tensor_contents
    remarks = [*[f"device='{self.device}'"] * (not self.is_cpu), *_remarks(self), *history]
    return with_remarks(text, remarks, indent)


def with_remarks(text: str, remarks: list[str], indent: int, starts_line: bool = False) -> str:
    column = options.linewidth if starts_line else len(text) - text.rfind("\n") + 1
    for remark in remarks:
        if column + len(remark) + 2 > options.linewidth:
            text += ",\n" + " " * indent + remark
            column = indent + len(remark)
        else:
            text += ", " + remark
            column += len(remark) + 2
    return text + ")"


def formatted(self: Tensor, format_spec: str) -> str:
    """Format a 0-d tensor as its number, and any other as its text.

    >>> f"{rushlight.tensor(3.14159):.2f}"
    '3.14'
    """
    return (
        object.__format__(self, format_spec)
        if self._spec.shape or self.is_meta or is_batched(self) or self.is_sparse
        else format(item(self), format_spec)
    )
