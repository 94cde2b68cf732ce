"""The one entry point of every public op, and the forms that it derives from a definition."""

from __future__ import annotations

import functools
from collections.abc import Callable
from traceback import clear_frames
from typing import Any, ParamSpec, TypeVar

import numpy as np

from .._backends.cpu.completion import finish, unfinished
from .._core import dtypes, promotion
from .._core.device import CPU
from .._core.settings import settings
from .._core.spec import Spec, spec_of
from .base import Tensor
from .bounds import run_what_is_due
from .elementwise import OperandError
from .fusing import is_fusing
from .placing import placer
from .state import lock, state
from .writes import assign, check_distinct, grow, homes, settle

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

_SPELLINGS = {
    "axis": "dim",
    "dimension": "dim",
    "keepdims": "keepdim",
    "a": "input",
    "x": "input",
    "x1": "input",
    "x2": "other",
}
_HOST = (None, CPU, "cpu")
_OWN_DTYPES = (type(None), dtypes.DType)
_NAMED_ERRORS = (RuntimeError, IndexError, ValueError, TypeError, OverflowError)


def op(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Make a function a public op.

    The op holds the graph's lock, accepts NumPy's keyword spellings, and puts its name in front of
    its errors. It runs on its tensors' device, or the one that `device=` names. If it declares
    `out`, the entry point fills that from its result, which must then be a new tensor, or a tuple
    of them; the function itself never sees `out`.
    """
    name, definition = function.__name__, _innermost(function).__code__
    known = definition.co_varnames[: definition.co_argcount + definition.co_kwonlyargcount]
    spellings = {old: new for old, new in _SPELLINGS.items() if new in known and old not in known}
    keywords = frozenset(known) - {"out", "device"}
    body: Callable[..., Any] = function

    def with_keywords(
        args: tuple[Any, ...], kwargs: dict[str, Any], is_placed: bool = False
    ) -> Any:
        if settings.has_gpu and not is_placed:
            return placed(args, kwargs)
        if keywords.issuperset(kwargs) and type(kwargs.get("dtype")) in _OWN_DTYPES:
            return body(*args, **kwargs)
        if not is_placed and (kwargs.get("device") not in _HOST or kwargs.get("pin_memory")):
            return placed(args, kwargs)
        if isinstance(kwargs.get("dtype"), np.dtype):  # Dask passes these to a chunk's methods.
            kwargs["dtype"] = dtypes.from_numpy(kwargs["dtype"])
        elif "dtype" in kwargs:
            kwargs["dtype"] = dtypes.FROM_PYTHON.get(kwargs["dtype"], kwargs["dtype"])
        for old in spellings.keys() & kwargs.keys():
            if spellings[old] in kwargs:
                raise TypeError(f"got both {old!r} and {spellings[old]!r}, which mean the same")
            kwargs[spellings[old]] = kwargs.pop(old)
        out = kwargs.pop("out", None) if "out" in known else None
        if out is None:
            return body(*args, **kwargs)
        if "dtype" in known and kwargs.get("dtype") is None and isinstance(out, Tensor):
            kwargs["dtype"] = out._spec.dtype
        return _fill_out(out, body(*args, **kwargs), (*args, *kwargs.values()))

    placed = placer(function, definition, functools.partial(with_keywords, is_placed=True))

    @functools.wraps(function)
    def entry(*args: Any, **kwargs: Any) -> Any:
        with lock:
            if unfinished:
                finish()
            if state.is_inside_op:
                return with_keywords(args, kwargs) if kwargs or settings.has_gpu else body(*args)
            try:
                state.is_inside_op = True
                result = with_keywords(args, kwargs) if kwargs or settings.has_gpu else body(*args)
                state.is_inside_op = False  # A tracer can raise as `finally` begins.
            except _NAMED_ERRORS as error:
                if len(error.args) == 1 and not str(error.args[0]).startswith(f"{name}:"):
                    # Python starts its own errors about arguments with the function's name.
                    message = str(error.args[0]).removeprefix(f"{definition.co_name}() ")
                    error.args = (f"{name}: {message}",)
                raise
            except AttributeError as error:
                if isinstance(error.obj, Tensor) or not _is_argument(error.obj, args, kwargs):
                    raise
                given = type(error.obj).__name__
                raise TypeError(f"{name}: expected a tensor, but got {given}") from None
            except BaseException as error:
                # A kept traceback would hold the op's pending tensors, and so get them run.
                clear_frames(error.__traceback__)
                raise
            finally:
                state.is_inside_op = False
            if state.has_chores:
                try:
                    do_chores()
                except BaseException:
                    del result
                    raise
            return result

    return entry


def _innermost(function: Any) -> Any:
    return _innermost(function.__wrapped__) if hasattr(function, "__wrapped__") else function


def _is_argument(thing: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    given = [*args, *kwargs.values()]
    given += [member for each in given if isinstance(each, tuple | list) for member in each]
    return any(thing is each for each in given)


def do_chores() -> None:
    """Run what may not stay pending once a public op, or a `fuse` block, has ended."""
    try:
        if unfinished:
            finish()
        state.is_inside_op = True
        if (homes or state.exposed) and not is_fusing():
            settle()
        run_what_is_due()
        state.has_chores, state.is_inside_op = bool(homes or state.exposed), False
    finally:
        state.is_inside_op = False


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


def resize(tensor: Tensor, spec: Spec) -> None:
    """Give a tensor a new shape and strides, growing its storage if they need more."""
    if spec.numel:
        grow(tensor._storage, (tensor._offset + spec.high) * spec.dtype.itemsize)
    tensor._spec = spec


def _fill_out(out: Any, result: Any, args: tuple[Any, ...]) -> Any:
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
            resize(
                target,
                spec_of(target._spec.dtype, spec.shape, spec.strides if spec.is_dense else None),
            )
        assign(target, source, is_fresh=is_single and _is_fresh(source, args))
    if is_single:
        return out
    return type(result)._make(targets) if hasattr(result, "_make") else tuple(targets)


def in_place(function: Callable[Parameters, Tensor]) -> Callable[Parameters, Tensor]:
    """Derive `name_`, which writes the result of an op over its first argument."""
    plain: Callable[..., Tensor] = function
    body: Callable[..., Tensor] = getattr(function, "__wrapped__", function)

    @functools.wraps(function)
    def overwrite(*args: Any, **kwargs: Any) -> Tensor:
        if not (args and isinstance(args[0], Tensor)) or "out" in kwargs:
            raise TypeError("an in-place op takes its target first, and has no `out`")
        target, result = args[0], plain(*args, **kwargs) if kwargs else body(*args)
        if result._spec is not target._spec:
            _check_castable(result, target)
            if result._spec.shape != target._spec.shape:
                raise RuntimeError(
                    f"the result has shape {list(result._spec.shape)}, which does not match the "
                    f"target's shape {list(target._spec.shape)}"
                )
        assign(target, result, is_fresh=_is_fresh(result, args))
        return target

    overwrite.__name__ = overwrite.__qualname__ = f"{function.__name__}_"
    overwrite.__doc__ = f"Do `{function.__name__}` in place, and return the tensor."
    return op(overwrite)


def operator(function: Callable[[Any, Any], Tensor]) -> Callable[[Tensor, Any], Tensor]:
    """Derive a Python operator, which leaves an operand of an unknown class to that class."""

    def method(self: Tensor, other: Any) -> Tensor:
        try:
            return function(self, other)
        except OperandError:
            return NotImplemented  # type: ignore[no-any-return]

    method.__doc__ = f"See `{function.__name__}`."
    return method
