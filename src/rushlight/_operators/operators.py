"""An op that has a name, and a kernel for each occasion."""

from __future__ import annotations

from collections.abc import Callable
from inspect import Signature
from typing import Any

from .._autograd.modes import is_grad_enabled
from .._controls.autocast import is_autocast_available, is_autocast_enabled
from .._core.device import Device
from .._dispatch.arguments import tensors_in
from .._dispatch.overrides import offer
from .._prims.memory import is_batched
from .keys import key_of

Kernel = Callable[..., Any]

ANY_DEVICE = ("CompositeExplicitAutograd", "CompositeImplicitAutograd")
BATCHED = "FuncTorchBatched"


class OpOverload:
    """One form of an op. It may get kernels before it has been defined."""

    def __init__(self, packet: OpOverloadPacket, overload: str) -> None:
        self.overloadpacket, self._overloadname = packet, overload
        self.namespace, self._opname = packet._namespace, packet.__name__
        self.__name__ = f"{packet.__name__}.{overload}"
        self._signature: Signature | None = None
        self._schema = ""
        self._kernels: dict[str, Kernel] = {}
        self._disabled: set[str] = set()

    def name(self) -> str:
        return f"{self.namespace}::{self.__name__.removesuffix('.default')}"

    def __str__(self) -> str:
        return f"{self.namespace}.{self.__name__}"

    def __repr__(self) -> str:
        packet = self.overloadpacket
        return f"<OpOverload(op='{packet}', overload='{self._overloadname}')>"

    def __deepcopy__(self, memo: object) -> OpOverload:
        return self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return offer(self, self._run, args, kwargs)

    def _run(self, /, *args: Any, **kwargs: Any) -> Any:
        assert self._signature is not None
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise RuntimeError(f"{self.name()}: {error}; its schema is {self._schema}") from None
        bound.apply_defaults()
        return self._kernel_for(bound.arguments)(*bound.args, **bound.kwargs)

    def _kernel_for(self, arguments: dict[str, Any]) -> Kernel:
        tensors = [*tensors_in(arguments.values())]
        devices = [each.device for each in tensors] or [Device(arguments.get("device") or "cpu")]
        device_type = next((each.type for each in devices if each.type != "cpu"), "cpu")
        own, keys = key_of(device_type), []
        if is_autocast_available(device_type) and is_autocast_enabled(device_type):
            keys.append(f"Autocast{own}")
        if any(map(is_batched, tensors)):
            keys.append(BATCHED)
        if is_grad_enabled() and any(each.requires_grad for each in tensors):
            keys += [f"Autograd{own}", "Autograd"]
        for key in (*keys, own, *ANY_DEVICE):
            if key in self._kernels and key not in self._disabled:
                return self._kernels[key]
        raise NotImplementedError(
            f"{self.name()} has no kernel for {device_type}; it has {sorted(self._kernels)}"
        )


class OpOverloadPacket:
    """All the forms of an op. A call takes the first whose schema fits its arguments."""

    def __init__(self, namespace: str, name: str) -> None:
        self._namespace, self.__name__ = namespace, name
        self._qualified_op_name = f"{namespace}::{name}"
        self._overloads: dict[str, OpOverload] = {}

    def overloads(self) -> list[str]:
        return [name for name, each in self._overloads.items() if each._signature is not None]

    def __getattr__(self, name: str) -> OpOverload:
        if name.startswith("__") or name not in self.overloads():
            raise AttributeError(f"the op {self} has no overload {name!r}", name=name, obj=self)
        return self._overloads[name]

    def __str__(self) -> str:
        return f"{self._namespace}.{self.__name__}"

    def __repr__(self) -> str:
        return f"<OpOverloadPacket(op='{self}')>"

    def __deepcopy__(self, memo: object) -> OpOverloadPacket:
        return self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return offer(self, self._run, args, kwargs)

    def _run(self, /, *args: Any, **kwargs: Any) -> Any:
        forms = [self._overloads[name] for name in self.overloads()]
        if not forms:
            raise RuntimeError(f"the op {self} is no longer defined")
        fitting = (each for each in forms[:-1] if _fits(each._signature, args, kwargs))
        return next(fitting, forms[-1])._run(*args, **kwargs)


def _fits(signature: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Say whether the arguments are all there, and are tensors just where the schema has them."""
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError:
        return False
    return all(
        ("Tensor" in str(signature.parameters[name].annotation)) == bool([*tensors_in([value])])
        for name, value in given.items()
        if value is not None
    )


packets: dict[tuple[str, str], OpOverloadPacket] = {}


def overload_named(name: Any, namespace: str = "") -> OpOverload:
    """Return the op that is, or will be, called `namespace::name.overload`. Ops name themselves."""
    if isinstance(name, OpOverloadPacket):
        return name.default
    if not isinstance(name, str):
        if not isinstance(found := getattr(name, "_opoverload", name), OpOverload):
            raise ValueError(f"expected an op or its name, but got {type(name).__name__}")
        return found
    given, _, rest = name.rpartition("::")
    if not (given or namespace):
        raise ValueError(f"expected a name of the form 'namespace::name', but got {name!r}")
    short, _, overload = rest.partition(".")
    place, overload = (given or namespace, short), overload or "default"
    packet = packets.setdefault(place, OpOverloadPacket(*place))
    return packet._overloads.setdefault(overload, OpOverload(packet, overload))
