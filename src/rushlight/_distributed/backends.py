"""The names of PyTorch's backends. MPI does the work of each, for tensors on any device."""

from __future__ import annotations

import os
from typing import Any, ClassVar

from .._core.device import Device
from .job import is_available

_ACCEPTED = ("gloo", "nccl", "mpi")


class Backend(str):
    """The backends' names. Calling it gives a name in lower case.

    >>> rushlight.distributed.Backend("GLOO") == rushlight.distributed.Backend.GLOO
    True
    """

    UNDEFINED, GLOO, NCCL, UCC, MPI, XCCL = "undefined", "gloo", "nccl", "ucc", "mpi", "xccl"
    backend_list: ClassVar[list[str]] = [UNDEFINED, *_ACCEPTED]
    default_device_backend_map: ClassVar[dict[str, str]] = {"cpu": GLOO, "cuda": NCCL}

    def __new__(cls, name: str) -> Any:
        if not isinstance(name, str):
            raise ValueError(f"Backend: the name must be a string, not {type(name).__name__}")
        return name.lower()


def backend_named(name: str | None) -> str:
    """Check a name, or a list of them by device, such as "cpu:gloo,cuda:nccl"."""
    name = str(Backend(name or Backend.UNDEFINED))
    if name != Backend.UNDEFINED and not _is_accepted(name):
        raise ValueError(f"the backend is {name!r}, but must be 'gloo', 'nccl' or 'mpi'")
    return name


def _is_accepted(name: str) -> bool:
    return all([part.rpartition(":")[2] in _ACCEPTED for part in name.lower().split(",")])


def is_backend_available(backend: str) -> bool:
    """Say whether ranks can be joined under this backend's name.

    >>> rushlight.distributed.is_backend_available("ucc")
    False
    """
    return _is_accepted(backend) and is_available()


def _availability(backend: str) -> Any:
    def ask() -> bool:
        return is_backend_available(backend)

    ask.__name__ = ask.__qualname__ = name = f"is_{backend}_available"
    ask.__doc__ = f"""Do `is_backend_available("{backend}")`.

    >>> rushlight.distributed.{name}() in (True, False)
    True
    """
    return ask


is_gloo_available, is_nccl_available, is_mpi_available = map(_availability, _ACCEPTED)
is_ucc_available, is_xccl_available = map(_availability, ("ucc", "xccl"))


def get_default_backend_for_device(device: str | Device) -> str:
    """Return the name that PyTorch would use for a device.

    >>> rushlight.distributed.get_default_backend_for_device("cpu")
    'gloo'
    """
    kind = str(device).partition(":")[0]
    if kind not in Backend.default_device_backend_map:
        raise ValueError(f"there is no default backend for the device {device}")
    return Backend.default_device_backend_map[kind]


def is_torchelastic_launched() -> bool:
    """Say whether a launcher has set `torchrun`'s variables, as `rushlight run` does for a rank.

    >>> rushlight.distributed.is_torchelastic_launched()
    False
    """
    return "TORCHELASTIC_RUN_ID" in os.environ


def get_node_local_rank(fallback_rank: int | None = None) -> int:
    """Return this process's number among the ranks of its machine.

    >>> rushlight.distributed.get_node_local_rank(0)
    0
    """
    rank = os.environ.get("LOCAL_RANK", fallback_rank)
    if rank is None:
        raise RuntimeError("get_node_local_rank: LOCAL_RANK is not set; give a fallback_rank")
    return int(rank)
