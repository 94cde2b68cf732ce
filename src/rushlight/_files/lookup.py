"""Finds what a pickle names, among what the program has already imported.

None of the program's modules is imported or asked for an attribute, which would run its code.
"""

from __future__ import annotations

import importlib
import inspect
import sys
from types import ModuleType
from typing import Any

from .._modules.module import Module
from .._modules.utilities.pruning import BasePruningMethod
from .._modules.utilities.spectral_norms import SpectralNorm
from .._modules.utilities.weight_norms import WeightNorm, _rename_older_keys
from .._ops.creation.classic import TensorType
from .._ops.naming import FUNCTION_TYPES
from .._prims import Tensor
from .._stand_in.layer_names import renamed

_PARTS = (Module, WeightNorm, SpectralNorm, BasePruningMethod)
# These are built from ops as layers are. They go by name, since they are imported on demand.
_DISTRIBUTIONS = "rushlight.distributions"
_STATISTICAL = {
    (f"{_DISTRIBUTIONS}.constraints", "Constraint"),
    (f"{_DISTRIBUTIONS}.distribution", "Distribution"),
    (f"{_DISTRIBUTIONS}.transforms", "Transform"),
}
# Where PyTorch's pickles say that things are, and where they are in Rushlight.
_HOMES = {
    "torch._C._VariableFunctionsClass.": "rushlight.",
    "torch._C.TensorBase.": "rushlight.Tensor.",
    "torch._C._TensorBase.": "rushlight.Tensor.",
    "torch._C._nn.log_sigmoid": "rushlight.nn.functional.logsigmoid",
    "torch._C._nn.": "rushlight.nn.functional.",
    "torch._C._fft.fft_": "rushlight.fft.",
    "torch._C._linalg.linalg_": "rushlight.linalg.",
    "torch._C._special.special_": "rushlight.special.",
    "torch._tensor.": "rushlight.",
    "torch.functional.": "rushlight.",
    "torch.nn.modules.linear.NonDynamicallyQuantizableLinear": "rushlight.nn.Linear",
    "torch.nn.parallel.data_parallel.": "rushlight.nn.",
    "torch.": "rushlight.",
}
# These compute with tensors, and can reach nothing else.
_PURE_FAMILIES = "elementwise indexing linalg nn reductions shaping signal"
_PURE = (
    "rushlight._modules.initializers",
    *[f"rushlight._ops.{name}." for name in _PURE_FAMILIES.split()],
)


def package_of(thing: Any) -> str:
    return "rushlight" if id(thing) in renamed else str(thing.__module__).partition(".")[0]


def find(dotted: str) -> Any:
    """Return a class or a function, or None. PyTorch's names stand for Rushlight's."""
    for theirs, ours in _HOMES.items():
        if dotted.startswith(theirs):
            dotted = ours + dotted.removeprefix(theirs)
            break
    if dotted.startswith("rushlight.nn.modules."):
        dotted = f"rushlight.nn.{dotted.rpartition('.')[2]}"
    if dotted.startswith(f"{_DISTRIBUTIONS}."):
        importlib.import_module(_DISTRIBUTIONS)
    words = dotted.split(".", 32)
    for count in range(len(words) - 1, 0, -1):
        if (found := sys.modules.get(".".join(words[:count]))) is not None:
            break
    else:
        return None
    for word in words[count:]:
        if not issubclass(type(found), ModuleType | type):
            return None
        found = inspect.getattr_static(found, word, None)
    return found


def is_statistical(kind: type) -> bool:
    """Say whether a class is a distribution, a constraint or a transform."""
    return any((base.__module__, base.__qualname__) in _STATISTICAL for base in kind.__mro__)


def is_layer(thing: Any) -> bool:
    """Say whether a thing is one of the classes that Rushlight's own modules are made of."""
    if not issubclass(type(thing), type) or package_of(thing) != "rushlight":
        return False
    return any(each in thing.__mro__ for each in _PARTS) or is_statistical(thing)


def is_pure(thing: Any) -> bool:
    """Say whether a thing is Rushlight's, and harmless to call with any arguments."""
    if type(thing) is TensorType or is_layer(thing) or thing is _rename_older_keys:
        return True
    if type(thing) not in (*FUNCTION_TYPES, type) or package_of(thing) != "rushlight":
        return False
    if type(thing) is type:
        return Tensor in thing.__mro__
    home = str(inspect.unwrap(thing).__globals__["__name__"])
    return "._" not in thing.__module__ and home.startswith(_PURE)


def in_pytorch(thing: Any) -> str | None:
    """Return the name of PyTorch's like of a class or a function of ours."""
    dotted = f"{thing.__module__}.{thing.__qualname__}"
    # The constraints have PyTorch's private names.
    if "._" in dotted.removeprefix(f"{_DISTRIBUTIONS}.constraints.") or not is_pure(thing):
        return None
    return dotted.replace("rushlight", "torch", 1)
