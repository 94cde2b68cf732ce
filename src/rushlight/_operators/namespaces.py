"""`ops`, where `namespace::name` is found as `ops.namespace.name`."""

from __future__ import annotations

import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .._tensor import Tensor
from .operators import packets
from .registration import Library

# Layers whose functions take the arguments that PyTorch's ops of those names do.
_LAYERS = (
    "avg_pool2d avg_pool3d elu gelu glu hardsigmoid hardswish hardtanh leaky_relu linear mish "
    "one_hot pad relu6 scaled_dot_product_attention silu softplus"
)
# The compiled libraries that Rushlight has its own versions of: their namespace, and its module.
_REPLACED = {
    "lib/_torchaudio": ("torchaudio", "rushlight._operators.audio"),
    "lib/libtorchaudio": ("torchaudio", "rushlight._operators.audio"),
    "torchvision/_C": ("torchvision", "rushlight._vision.operators"),
    "torchvision/image": ("image", "rushlight._vision.codecs"),
}


def _public_function(name: str) -> Any:
    package: Any = sys.modules["rushlight"]
    family, _, rest = name.partition("_")
    if family in ("fft", "linalg", "special"):
        return getattr(getattr(package, family), rest, None)
    if name in _LAYERS.split():
        return getattr(package.nn.functional, name)
    return vars(package).get(name) or getattr(Tensor, name, None)


class _BuiltIn:
    """One of PyTorch's own ops, or a form of one. It runs the public function of the same name."""

    def __init__(self, name: str, overload: str = "") -> None:
        self._name, self.__name__ = name, f"{name}.{overload}".rstrip(".")

    def __getattr__(self, overload: str) -> _BuiltIn:
        if overload.startswith("__") or "." in self.__name__:
            raise AttributeError(f"the op {self} has no attribute {overload!r}")
        return _built_in(self._name, overload)

    def __repr__(self) -> str:
        return f"aten.{self.__name__}"

    def overloads(self) -> list[str]:
        return ["default"]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not callable(function := _public_function(self._name)):
            raise NotImplementedError(f"torch.ops.{self} has no public function in Rushlight")
        return function(*args, **kwargs)


_built_in: Callable[..., _BuiltIn] = functools.cache(_BuiltIn)


class _Namespace:
    def __init__(self, name: str) -> None:
        self.name = name

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__"):
            if self.name == "aten":
                return _built_in(name)
            if name in self:
                return packets[self.name, name]
        raise AttributeError(f"'_OpNamespace' '{vars(self).get('name')}' has no op {name!r}")

    def __iter__(self) -> Iterator[str]:
        return (name for (at, name), op in packets.items() if at == self.name and op.overloads())

    def __dir__(self) -> list[str]:
        return [*self]


_namespace = functools.cache(_Namespace)


def namespace(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(f"module 'rushlight.ops' has no attribute {name!r}")
    return _namespace(name)


@functools.cache
def _register(namespace: str, module: str) -> None:
    library = Library(namespace, "FRAGMENT")
    for schema, kernel in importlib.import_module(module).OPERATORS.items():
        library.impl(library.define(schema), kernel)


def load_library(path: str | os.PathLike[str]) -> None:
    """Register Rushlight's own version of a library of torchvision's or torchaudio's, or refuse.

    >>> rushlight.ops.load_library("ops.so")
    Traceback (most recent call last):
    OSError: cannot load ops.so: it was built against PyTorch's C++, which Rushlight does not have
    """
    name = f"{Path(path).parent.name}/{Path(path).name.partition('.')[0]}"
    if name not in _REPLACED:
        raise OSError(
            f"cannot load {path}: it was built against PyTorch's C++, which Rushlight does not have"
        )
    _register(*_REPLACED[name])
