"""Copies, casts and moves of sparse tensors, and new tensors like them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._dispatch.arguments import mapped, with_each_tensor
from ..._lazy.base import public_class
from ..._prims import Tensor, alias
from .. import creation
from ..creation.options import preserve_format, shape_of, strided
from .contents import contents_of, is_sparse
from .conversion import fitter, to_dense
from .factories import blank
from .history import linked


def stand_in(tensor: Tensor) -> Tensor:
    """Return a dense tensor of the same shape, type and device, which takes no memory."""
    return (
        contents_of(tensor).values.new_zeros(()).expand(tensor.shape)
        if is_sparse(tensor)
        else tensor
    )


def on_stand_ins(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Run an op that reads no elements."""
    args, kwargs = with_each_tensor(stand_in, args, kwargs)
    return op(*args, **kwargs)


def on_dense(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    args, kwargs = with_each_tensor(to_dense, args, kwargs)
    return op(*args, **kwargs)


def on_stored_values(op: Callable[..., Any], *args: Any) -> Any:
    return op(*mapped(args, lambda each: contents_of(each).values if is_sparse(each) else each))


def detach(input: Tensor) -> Tensor:
    return alias(input, public_class())  # type: ignore[no-any-return]


def _with_parts(input: Tensor, name: str, values: Tensor) -> Tensor:
    """Return the tensor with other values, which may be on another device."""
    result = contents_of(input).around(values).whole()
    if not (values.is_floating_point() or values.is_complex()):
        return result
    return linked(name, result, (input, fitter(input)))


def _check_format(memory_format: Any) -> None:
    if memory_format not in (None, preserve_format):
        raise RuntimeError(f"a sparse tensor cannot have the memory format {memory_format}")


def clone(input: Tensor, memory_format: Any = None) -> Tensor:
    _check_format(memory_format)
    values = contents_of(input).values
    return _with_parts(input, "clone", values.clone())


def converted(op: Callable[..., Tensor], input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Run an op such as `to` on the values, and let the indices follow them."""
    args, kwargs = with_each_tensor(stand_in, args, kwargs)
    if not is_sparse(input):
        return op(input, *args, **kwargs)
    _check_format(kwargs.get("memory_format"))
    old = contents_of(input).values
    if (values := op(old, *args, **kwargs)) is old:
        return input
    return _with_parts(input, "to", values)


def pin_memory(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    pinned = contents_of(input).with_each_part(lambda part: part.pin_memory(*args, **kwargs))
    return linked("pin_memory", pinned.whole(), (input, fitter(input)))


def copy(input: Tensor, src: Tensor, non_blocking: bool = False) -> Tensor:
    if not (is_sparse(input) and is_sparse(src)):
        raise RuntimeError("cannot copy between dense and sparse tensors; convert one first")
    return src.to(input.device, input.dtype, copy=True)


def zeros(
    op: Callable[..., Tensor], *sizes: Any, layout: Any, size: Any = None, **options: Any
) -> Tensor:
    """Do `zeros` or `empty`, in a sparse layout."""
    return blank(layout, shape_of(sizes, size), op(0, **options))


def new_zeros(op: Callable[..., Tensor], input: Tensor, *sizes: Any, **options: Any) -> Tensor:
    layout = options.pop("layout", None) or input.layout
    if layout is strided:
        return op(stand_in(input), *sizes, **options)
    options = {"dtype": input.dtype, "device": input.device} | _given(options)
    return zeros(creation.zeros, *sizes, layout=layout, **options)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def zeros_like(input: Tensor, **options: Any) -> Tensor:
    layout = options.pop("layout", None) or input.layout
    if layout is strided:
        return creation.zeros_like(stand_in(input), **options)
    rank = len(contents_of(input).sizes) if is_sparse(input) else input.ndim
    values = creation.zeros_like(stand_in(input).new_empty(0, *input.shape[rank:]), **options)
    types = [contents_of(input).form.index_type] if layout is input.layout else []
    return blank(layout, input._spec.shape[:rank], values, *types)


def filled_like(op: Callable[..., Tensor], input: Tensor, *args: Any, **options: Any) -> Tensor:
    """Run a factory such as `randn_like` for just the entries, unless the layout is strided."""
    layout = options.pop("layout", None) or input.layout
    if layout is strided:
        return op(stand_in(input), *args, **options)
    contents = contents_of(input.detach().to_sparse(layout=layout))
    values = op(contents.values, *args, **options)
    return contents.around(values).whole()


def empty_like(op: Callable[..., Tensor], input: Tensor, **options: Any) -> Tensor:
    """As in PyTorch, only a compressed tensor keeps its entries."""
    if is_sparse(input) and contents_of(input).form.is_compressed:
        return filled_like(op, input, **options)
    return zeros_like(input, **options)
