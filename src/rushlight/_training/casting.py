"""Decorators that tell an `autograd.Function` how to behave under `autocast`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from .._controls.autocast import autocast, get_autocast_dtype, is_autocast_enabled
from .._core.dtypes import DType, float64
from .._prims import Tensor

Method = Callable[..., Any]


def custom_fwd(
    fwd: Method | None = None, *, device_type: str, cast_inputs: DType | None = None
) -> Any:
    """Have a `forward` note how `autocast` stood, for `custom_bwd`.

    With `cast_inputs`, a call under `autocast` gets its floats in that type, and runs with it off.

    >>> @rushlight.amp.custom_fwd(device_type="cpu", cast_inputs=rushlight.float32)
    ... def forward(ctx, x):
    ...     return x @ x
    >>> with rushlight.autocast("cpu"):
    ...     forward(rushlight.nn.Module(), rushlight.ones(2).bfloat16())
    tensor(2.)
    """
    is_autocast_enabled(device_type)  # It refuses an unknown kind.
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        is_on = is_autocast_enabled(device_type)
        ctx._dtype = get_autocast_dtype(device_type)
        ctx._fwd_used_autocast = is_on and cast_inputs is None
        if cast_inputs is None or not is_on:
            return fwd(ctx, *args, **kwargs)
        with autocast(device_type, enabled=False):
            args, kwargs = cast_floats((args, kwargs), device_type, cast_inputs)
            return fwd(ctx, *args, **kwargs)

    return forward


def custom_bwd(bwd: Method | None = None, *, device_type: str) -> Any:
    """Have a `backward` run with `autocast` as it was for a `forward` that has `custom_fwd`.

    >>> class Square(rushlight.autograd.Function):
    ...     @staticmethod
    ...     @rushlight.amp.custom_fwd(device_type="cpu")
    ...     def forward(ctx, x):
    ...         return x * x
    ...     @staticmethod
    ...     @rushlight.amp.custom_bwd(device_type="cpu")
    ...     def backward(ctx, grad):
    ...         print(rushlight.is_autocast_enabled("cpu"))
    >>> with rushlight.autocast("cpu"):
    ...     y = Square.apply(rushlight.ones((), requires_grad=True))
    >>> y.backward()
    True
    """
    is_autocast_enabled(device_type)
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        with autocast(device_type, ctx._dtype, ctx._fwd_used_autocast):
            return bwd(ctx, *args, **kwargs)

    return backward


def cuda_custom_fwd(fwd: Method | None = None, *, cast_inputs: DType | None = None) -> Any:
    """The older spelling of `custom_fwd(device_type="cuda")`.

    >>> rushlight.cuda.amp.custom_fwd(lambda ctx, x: x * 2)(rushlight.nn.Module(), 3)
    6
    """
    return custom_fwd(fwd, device_type="cuda", cast_inputs=cast_inputs)


def cuda_custom_bwd(bwd: Method) -> Any:
    """The older spelling of `custom_bwd(device_type="cuda")`.

    >>> rushlight.cuda.amp.custom_fwd(lambda ctx: None)(ctx := rushlight.nn.Module())
    >>> rushlight.cuda.amp.custom_bwd(lambda ctx, grad: grad * 2)(ctx, 3)
    6
    """
    return custom_bwd(bwd, device_type="cuda")


def cast_floats(thing: Any, device_type: str, dtype: DType) -> Any:
    if isinstance(thing, Tensor):
        is_eligible = thing.is_floating_point() and thing.dtype is not float64
        return thing.to(dtype) if is_eligible and thing.device.type == device_type else thing
    if isinstance(thing, Mapping):
        return {key: cast_floats(each, device_type, dtype) for key, each in thing.items()}
    if type(thing) in (list, tuple):
        return type(thing)([cast_floats(each, device_type, dtype) for each in thing])
    return thing
