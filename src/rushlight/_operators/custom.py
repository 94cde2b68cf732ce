"""`custom_op`, which makes an op of a function."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Iterable, Iterator
from typing import Any

from . import registration, rules, schemas
from .keys import key_of
from .operators import Kernel, overload_named


class CustomOpDef:
    """What `custom_op` gives. Its methods are the functions of `library`, for this op.

    >>> @rushlight.library.custom_op("example::one", mutates_args=())
    ... def one() -> rushlight.Tensor:
    ...     return rushlight.ones(())
    >>> one
    <CustomOpDef(example::one)>
    """

    def __init__(self, name: str, function: Kernel, schema: str | None) -> None:
        functools.update_wrapper(self, function)
        op = self._opoverload = overload_named(name)
        op._kernels.clear()  # A notebook's cell may define it again.
        op._signature = inspect.signature(function) if schema is None else schemas.parse(schema)[1]
        op._kernels["Autograd"] = rules.without_derivative(op)
        for name in ("kernel", "fake", "autograd", "autocast", "vmap"):
            register = getattr(registration, f"register_{name}")
            setattr(self, f"register_{name}", functools.partial(register, op))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._opoverload(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<CustomOpDef({self._opoverload.name()})>"

    @contextlib.contextmanager
    def set_kernel_enabled(self, device_type: str, enabled: bool = True) -> Iterator[None]:
        """Within a block, use the kernel for a type of device, or else the one for all.

        >>> @rushlight.library.custom_op("example::one", mutates_args=())
        ... def one() -> rushlight.Tensor:
        ...     return rushlight.ones(())
        >>> with one.set_kernel_enabled("cpu", False):
        ...     one()
        tensor(1.)
        """
        op, keys = self._opoverload, {key_of(device_type)}
        outer, op._disabled = op._disabled, op._disabled - keys if enabled else op._disabled | keys
        try:
            yield
        finally:
            op._disabled = outer


def custom_op(
    name: str,
    fn: Kernel | None = None,
    /,
    *,
    mutates_args: str | Iterable[str],
    device_types: registration.DeviceTypes = None,
    schema: str | None = None,
    tags: object = None,
) -> Any:
    """Make a function the op `namespace::name`. Gradients do not follow what it does inside.

    >>> @rushlight.library.custom_op("example::sine", mutates_args=())
    ... def sine(x: rushlight.Tensor) -> rushlight.Tensor:
    ...     return rushlight.from_numpy(numpy.sin(x.numpy()))
    >>> rushlight.ops.example.sine(rushlight.zeros(1))
    tensor([0.])
    """

    def decorate(function: Kernel) -> CustomOpDef:
        text = schema or schemas.infer_schema(function, mutates_args=mutates_args)
        made = CustomOpDef(name, function, schema)
        made._opoverload._schema = name + text
        registration.register_kernel(made, device_types, function)
        return made

    return decorate if fn is None else decorate(fn)
