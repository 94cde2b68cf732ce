"""The sparse form of each op that has one, by the op's name. Any other op raises."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ..._dispatch.arguments import tensors_in
from ..._prims import Tensor
from ..linalg.norms import norm as matrix_or_vector_norm
from . import copies, elementwise, printing, products, reductions, shaping
from .contents import contents_of, is_sparse, with_values
from .factories import sparse_coo_tensor
from .writing import delivered, in_place

SparseForm = Callable[..., Any]

_ZERO_PRESERVING = """
    abs angle asin asinh atan atanh ceil deg2rad erf erfinv expm1 floor frac isinf isnan isneginf
    isposinf log1p nan_to_num rad2deg relu round sgn sign signbit sin sinh sqrt square tan tanh
    trunc
"""
_CASTS = """
    bfloat16 bool byte cdouble cfloat char cpu cuda double float half int long short to type_as
"""
_QUERIES = """
    is_complex is_conj is_floating_point is_neg is_same_size is_signed new_tensor numel result_type
"""

# Each of these has an in-place form too.
_FORMS: dict[str, SparseForm] = {name: elementwise.unary(name) for name in _ZERO_PRESERVING.split()}
_FORMS |= {
    "add": elementwise.add,
    "clamp": elementwise.clamp,
    "conj_physical": elementwise.conj,
    "div": elementwise.div,
    "floor_divide": partial(elementwise.div, rounding_mode="floor"),
    "mul": elementwise.mul,
    "neg": elementwise.neg,
    "pow": elementwise.pow,
    "sub": elementwise.sub,
    "true_divide": elementwise.div,
    "addmm": products.plain_addmm,
    "addmv": products.addmv,
}
_FORMS |= {f"{name}_": in_place(form) for name, form in _FORMS.items()}


def _adding(form: SparseForm, sign: int) -> SparseForm:
    def add_(input: Tensor, other: Tensor, *, alpha: Any = 1) -> Any:
        if is_sparse(input):
            return form(input, other, alpha=alpha)
        return elementwise.add_to_dense(input, other, sign * alpha)

    return add_


def _relu(input: Tensor, inplace: bool = False) -> Tensor:
    return input.relu_() if inplace else elementwise.on_values(input, lambda values: values.relu())


def _refilled(name: str) -> SparseForm:
    def form(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if not (contents := contents_of(input)).form.is_compressed:
            raise NotImplementedError(f"it has no form for {input.layout} tensors")
        return with_values(contents, getattr(contents.flat_values.clone(), name)(*args, **kwargs))

    return in_place(form)


def _fit(grad: Tensor, spec: Any, device: Any) -> Tensor:
    grad = grad.real if grad.is_complex() and not spec.dtype.is_complex else grad
    return grad.to(device and device.name, spec.dtype)


def _as_tensor(data: Tensor, dtype: Any = None, device: Any = None) -> Tensor:
    if not is_sparse(data):
        raise TypeError("sparse tensors cannot be the elements of another tensor; use stack")
    return data.to(device, dtype)


_FORMS |= {
    "add_": _adding(_FORMS["add_"], 1),
    "sub_": _adding(_FORMS["sub_"], -1),
    "conj": elementwise.conj,
    "imag": lambda input: elementwise.on_values(input, lambda values: values.imag),
    "real": lambda input: elementwise.on_values(input, lambda values: values.real),
    "relu": _relu,
    **dict.fromkeys(("positive", "resolve_conj", "resolve_neg"), lambda input: input),
    # Copies.
    "as_tensor": _as_tensor,
    "clone": copies.clone,
    "copy_": in_place(copies.copy, keeps_shape=False),
    "detach": copies.detach,
    "fill_": _refilled("fill_"),
    "is_pinned": lambda input, *args: contents_of(input).values.is_pinned(*args),
    "new": lambda input, *parts: sparse_coo_tensor(
        *parts or [(0,)], dtype=input.dtype, device=input.device
    ),
    "normal_": _refilled("normal_"),
    "pin_memory": copies.pin_memory,
    "zero_": in_place(copies.zeros_like),
    "zeros_like": copies.zeros_like,
    "_text": printing.text_of,
    # Shapes.
    "H": lambda input: shaping.t(input).conj(),
    "T": shaping.reversed_dims,
    "adjoint": lambda input: shaping.transpose(input, -2, -1).conj(),
    "cat": shaping.cat,
    "getitem": shaping.getitem,
    "hstack": shaping.hstack,
    "index_select": shaping.index_select,
    "mT": lambda input: shaping.transpose(input, -2, -1),
    "narrow_copy": shaping.narrow_copy,
    "permute": shaping.permute,
    "select": shaping.select,
    "stack": shaping.stack,
    "swapaxes": shaping.transpose,
    "t": shaping.t,
    "t_": in_place(shaping.t, keeps_shape=False),
    "transpose": shaping.transpose,
    "transpose_": in_place(shaping.transpose, keeps_shape=False),
    "unbind": shaping.unbind,
    "unsqueeze": shaping.unsqueeze,
    "vstack": shaping.vstack,
    # Reductions and products.
    "any": reductions.any_true,
    "norm": reductions.norm,
    "sum": reductions.total,
    "vector_norm": reductions.vector_norm,
    "bmm": products.bmm,
    "linear": products.linear,
    "matmul": products.matmul,
    "mm": products.plain_mm,
    "mv": products.mv,
    # What a backward pass does to a gradient.
    "fit": _fit,
    "own_copy": lambda grad, spec: grad.clone(),
}


# Each of these gets the dense op, and then its arguments.
_WRAPPERS: dict[str, SparseForm] = {
    **dict.fromkeys(_CASTS.split(), copies.converted),
    **dict.fromkeys(_QUERIES.split(), copies.on_stand_ins),
    **dict.fromkeys(("empty", "zeros"), copies.zeros),
    **dict.fromkeys(("new_empty", "new_zeros"), copies.new_zeros),
    **dict.fromkeys(("rand_like", "randn_like"), copies.filled_like),
    "empty_like": copies.empty_like,
    # A dense op's backward pass takes a sparse gradient as a dense one.
    **dict.fromkeys(("backward", "change_signs", "join_views", "split_write"), copies.on_dense),
    "ones_for": copies.on_stand_ins,
    "evaluate": copies.on_stored_values,
}
_NAMESAKES = {matrix_or_vector_norm._entry}  # type: ignore[attr-defined]
_SPELLINGS = {"axis": "dim", "keepdims": "keepdim"}


def call(entry: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name = None if entry in _NAMESAKES else entry.schema.name
    kwargs = {_SPELLINGS.get(key, key): value for key, value in kwargs.items()}
    out, requires_grad = kwargs.pop("out", None), kwargs.pop("requires_grad", False)
    if name in _FORMS:
        result = _FORMS[name](*args, **kwargs)
    elif name in _WRAPPERS:
        result = _WRAPPERS[name](entry.as_function(), *args, **kwargs)
    else:
        sparse = filter(is_sparse, tensors_in((*args, *kwargs.values(), out)))
        layout = next((each.layout for each in sparse), kwargs.get("layout"))
        raise NotImplementedError(f"it has no form for {layout} tensors; use to_dense() first")
    return delivered(result.requires_grad_() if requires_grad else result, out)
