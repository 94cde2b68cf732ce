"""What the entry does with an op's result, such as writing it into the caller's tensor."""

from __future__ import annotations

from typing import Any

from .._core import promotion
from .._core.spec import spec_of
from .._history import attaching, edges
from .._history.recorder import is_inexact, tensors_in
from .._lazy.base import Tensor
from .._lazy.state import Context
from .._prims.memory import resize
from .._prims.writing import assign, check_distinct


def _check_castable(result: Tensor, target: Tensor) -> None:
    if not promotion.can_cast(result._spec.dtype, target._spec.dtype):
        raise RuntimeError(
            f"the result type {result._spec.dtype} cannot be cast to the target's type "
            f"{target._spec.dtype}"
        )


def _is_fresh(result: Tensor, args: tuple[Any, ...]) -> bool:
    storage = result._storage
    for each in args:  # noqa: SIM110 (a generator would slow every in-place op)
        if isinstance(each, Tensor) and each._storage is storage:
            return False
    return True


def overwrite(target: Tensor, result: Tensor, args: tuple[Any, ...]) -> Tensor:
    """Give the first argument of an in-place op its result."""
    if result._spec is not target._spec:
        _check_castable(result, target)
        if result._spec.shape != target._spec.shape:
            raise RuntimeError(
                f"the result has shape {list(result._spec.shape)}, which does not match the "
                f"target's shape {list(target._spec.shape)}"
            )
    assign(target, result, is_fresh=_is_fresh(result, args))
    return target


def fill_out(out: Any, result: Any, args: tuple[Any, ...]) -> Any:
    is_single = isinstance(result, Tensor)
    results, targets = ((result,), (out,)) if is_single else (result, out)
    if not (
        isinstance(targets, tuple | list)
        and len(targets) == len(results)
        and all(isinstance(target, Tensor) for target in targets)
    ):
        wanted = "a tensor" if is_single else f"a tuple of {len(results)} tensors"
        raise TypeError(f"out must be {wanted}, not {type(out).__name__}")
    for source, target in zip(results, targets, strict=True):
        _check_castable(source, target)
        check_distinct(target)
    for source, target in zip(results, targets, strict=True):
        spec = source._spec
        if target._spec.shape != spec.shape:
            strides = spec.strides if spec.is_dense else None
            resize(target, spec_of(target._spec.dtype, spec.shape, strides))
        assign(target, source, is_fresh=is_single and _is_fresh(source, args))
    if is_single:
        return out
    return type(result)._make(targets) if hasattr(result, "_make") else tuple(targets)


def check_out(context: Context, out: Any, tensors: list[Tensor], is_differentiable: bool) -> None:
    """Raise if a public op may not fill `out`, which can never be given a history."""
    targets = tensors_in(out)
    is_followed = is_differentiable and any([is_inexact(each._spec.dtype) for each in targets])
    if is_followed and attaching.sources_of(context, tensors, []) is not None:
        raise RuntimeError(
            "functions with out=... arguments don't support automatic differentiation, but one "
            "of the arguments requires grad"
        )
    for target in targets:
        edges.check_target(context, target)


def finish(
    schema: Any, result: Any, args: tuple[Any, ...], kwargs: dict[str, Any], is_inference: bool
) -> None:
    """Do what `out=`, `requires_grad=` and inference mode ask of a public op's results."""
    if "out" in kwargs:
        for tensor in tensors_in(kwargs["out"]):
            edges.count_write(tensor)
    if schema.makes_leaves and kwargs.get("requires_grad"):
        edges.set_requires_grad(result, True)
    if is_inference and not schema.writes:
        given = {each._storage for each in tensors_in((args, [*kwargs.values()]))}
        for tensor in tensors_in(result):
            if tensor._storage not in given:
                tensor._counter = edges.INFERENCE
