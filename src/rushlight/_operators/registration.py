"""Defining ops, and giving them kernels."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

from .._core.dtypes import DType
from . import rules, schemas
from .keys import key_of
from .operators import ANY_DEVICE, BATCHED, Kernel, OpOverload, overload_named

DeviceTypes = str | Iterable[str] | None


class Library:
    """Defines ops in a namespace, and gives them kernels under PyTorch's dispatch keys.

    >>> library = rushlight.library.Library("example", "FRAGMENT")
    >>> _ = library.define("triple(Tensor x) -> Tensor")
    >>> library.impl("triple", lambda x: x * 3, "CPU")
    >>> rushlight.ops.example.triple(rushlight.ones(1))
    tensor([3.])
    >>> library._destroy()
    """

    def __init__(self, ns: str, kind: str, dispatch_key: str = "") -> None:
        if kind not in ("DEF", "FRAGMENT", "IMPL"):
            raise ValueError(f"Library: the kind must be DEF, FRAGMENT or IMPL, not {kind!r}")
        self.ns, self.kind, self.dispatch_key = ns, kind, dispatch_key
        self._undoing = contextlib.ExitStack()

    def define(self, schema: str, alias_analysis: str = "", *, tags: object = ()) -> str:
        """Define an op by its schema, and return its name.

        >>> library = rushlight.library.Library("example", "FRAGMENT")
        >>> library.define("halve.exact(Tensor x) -> Tensor")
        'halve.exact'
        >>> library._destroy()
        """
        name, signature = schemas.parse(schema)
        op = overload_named(name, self.ns)
        if op._signature is not None:
            raise RuntimeError(f"define: {op.name()} is already defined, as {op._schema}")
        op._signature, op._schema = signature, op.name() + schema[schema.index("(") :]
        self._undoing.callback(setattr, op, "_signature", None)
        return name

    def impl(self, op_name: Any, fn: Kernel, dispatch_key: str = "", **options: object) -> None:
        """Give an op a kernel, for a key such as "CPU", "Autograd" or "AutocastCPU".

        >>> library = rushlight.library.Library("example", "IMPL")
        >>> library.impl("negate", rushlight.neg, "CompositeImplicitAutograd")
        """
        if self.ns == "aten":
            raise NotImplementedError("impl: Rushlight's own ops cannot be given other kernels")
        op = overload_named(op_name, self.ns)
        key = str(dispatch_key or self.dispatch_key or ANY_DEVICE[1])
        op._kernels[key] = fn
        self._undoing.callback(op._kernels.pop, key, None)

    def _destroy(self) -> None:
        self._undoing.close()

    def __repr__(self) -> str:
        return f"Library(kind={self.kind}, ns={self.ns}, dispatch_key={self.dispatch_key})"


def _registering(func: Kernel | None, register: Callable[[Kernel], object]) -> Any:
    """Register a function now, or else return a decorator that will."""

    def decorate(func: Kernel) -> Kernel:
        register(func)
        return func

    return decorate if func is None else decorate(func)


def _put(op: OpOverload, key: str, kernel: Kernel, lib: Library | None) -> None:
    (lib or Library(op.namespace, "IMPL")).impl(op, kernel, key)


def define(qualname: str, schema: str, *, lib: Library | None = None, tags: object = ()) -> None:
    """Define the op `namespace::name`, by a schema that has no name.

    >>> library = rushlight.library.Library("example", "FRAGMENT")
    >>> rushlight.library.define("example::twice", "(Tensor x) -> Tensor", lib=library)
    >>> rushlight.ops.example.twice.default
    <OpOverload(op='example.twice', overload='default')>
    >>> library._destroy()
    """
    op = overload_named(qualname)
    (lib or Library(op.namespace, "FRAGMENT")).define(op.name() + schema.strip())


def impl(
    qualname: Any, types: Any, func: Any = None, *, lib: Library | None = None, **options: object
) -> Any:
    """Give an op a kernel for some device types or keys. "default" is for all devices.

    >>> @rushlight.library.impl("example::twice", "cpu")
    ... def twice(x):
    ...     return x * 2
    """
    if isinstance(qualname, Library):  # The older form, with a name and a key.
        return _registering(None, lambda kernel: qualname.impl(types, kernel, func or ""))
    op, names = overload_named(qualname), [types] if isinstance(types, str) else types
    keys = [ANY_DEVICE[0] if x == "default" else key_of(x) if x.islower() else x for x in names]

    def register(kernel: Kernel) -> None:
        for key in keys:
            _put(op, key, kernel, lib)

    return _registering(func, register)


def register_kernel(
    op: Any, device_types: DeviceTypes, func: Kernel | None = None, /, *, lib: Library | None = None
) -> Any:
    """Do `impl` for an op or its name. None is for all devices.

    >>> _ = rushlight.library.register_kernel("example::twice", "cuda", lambda x: x + x)
    """
    return impl(op, device_types or "default", func, lib=lib)


def register_fake(
    op: Any, func: Kernel | None = None, /, *, lib: Library | None = None, **options: object
) -> Any:
    """Give an op its kernel for the `meta` device.

    >>> _ = rushlight.library.register_fake("example::twice", rushlight.empty_like)
    """
    return impl(op, "meta", func, lib=lib)


def register_autograd(
    op: Any, backward: Kernel, /, *, setup_context: Kernel | None = None, lib: Library | None = None
) -> None:
    """Give an op its derivative, in two functions like those of an `autograd.Function`.

    >>> rushlight.library.register_autograd("example::twice", lambda ctx, grad: grad * 2)
    """
    op = overload_named(op)
    _put(op, "Autograd", rules.with_derivative(op, backward, setup_context), lib)


def register_autocast(
    op: Any, device_type: str, cast_inputs: DType, /, *, lib: Library | None = None
) -> None:
    """Under `autocast`, give an op its floating-point tensors in one type.

    >>> rushlight.library.register_autocast("example::twice", "cpu", rushlight.float32)
    """
    op = overload_named(op)
    _put(op, f"Autocast{key_of(device_type)}", rules.with_casts(op, device_type, cast_inputs), lib)


def register_vmap(op: Any, func: Kernel | None = None, /, *, lib: Library | None = None) -> Any:
    """Give an op a rule for whole batches, like the `vmap` of an `autograd.Function`.

    >>> _ = rushlight.library.register_vmap("example::twice", lambda _, dims, x: (x * 2, dims[0]))
    """
    op = overload_named(op)
    return _registering(func, lambda rule: _put(op, BATCHED, rules.with_batches(op, rule), lib))


def get_ctx() -> Any:
    """Refuse to make up sizes: a `meta` tensor cannot have one that depends on data.

    >>> rushlight.library.get_ctx()
    Traceback (most recent call last):
    NotImplementedError: get_ctx: a meta tensor cannot have a size that depends on data
    """
    raise NotImplementedError("get_ctx: a meta tensor cannot have a size that depends on data")
