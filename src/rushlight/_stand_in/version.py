"""The PyTorch release that Rushlight follows."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

from .._core import gpus
from .missing import explain_missing_names

_RELEASE = re.compile(r"v?(\d+(?:\.\d+)*)(?:[._-]?(a|b|rc|dev|post)[\w.]*)?(?:\+[\w.]+)?")
_STAGES = {"dev": -1, "a": -1, "b": -1, "rc": -1, None: 0, "post": 1}


def _rank(version: object) -> tuple[tuple[int, ...], int] | None:
    text = ".".join(map(str, version)) if isinstance(version, tuple | list) else str(version)
    match = _RELEASE.fullmatch(text)
    if match is None:
        return None
    numbers = re.sub(r"(\.0+)+$", "", match[1]).split(".")
    return tuple(map(int, numbers)), _STAGES[match[2]]


def _comparison(compare: Callable[[Any, Any], bool]) -> Callable[[str, object], bool]:
    def method(self: str, other: object) -> bool:
        rank = _rank(other)
        return compare(str(self), other) if rank is None else compare(_rank(self), rank)

    return method


class Version(str):
    """A string that compares as a release number, with strings and tuples: 2.13 comes after 2.9."""

    __slots__ = ()

    __eq__ = _comparison(operator.eq)
    __ne__ = _comparison(operator.ne)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    __hash__ = str.__hash__


FOLLOWED_RELEASE = Version("2.13.0")


def _cuda_release() -> str | None:
    """Return the release of the CUDA runtime, such as "12.8", if a GPU can be used."""
    if not gpus.survey()[0]:
        return None
    major, rest = divmod(gpus.runtime().runtimeGetVersion(), 1000)
    return f"{major}.{rest // 10}"


@cache
def version_module() -> ModuleType:
    """Return `torch.version`. Its `cuda` is found on demand, since that loads the driver."""
    module = ModuleType("torch.version")
    vars(module).update(__version__=str(FOLLOWED_RELEASE), debug=False, git_version="Unknown")
    vars(module).update(hip=None, rocm=None, xpu=None)
    explain_missing_names(module)
    refuse = module.__getattr__
    vars(module)["__getattr__"] = lambda name: _cuda_release() if name == "cuda" else refuse(name)
    return module
