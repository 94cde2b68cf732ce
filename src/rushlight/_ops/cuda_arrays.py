"""`__cuda_array_interface__`, with which libraries share a GPU's memory."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core import dtypes, gpus
from .._core.device import available_device
from .._core.spec import spec_of
from .._dispatch import op
from .._lazy.device import interface_of
from .._prims import Tensor, borrow, export_address

_DEVICE_MEMORY, _MANAGED_MEMORY = 2, 3  # cudaMemoryType


@op
def _describe(tensor: Tensor) -> dict[str, Any]:
    spec = tensor._spec
    return {
        "data": (export_address(tensor) if spec.numel else 0, False),
        "shape": spec.shape,
        "strides": None if spec.is_contiguous else spec.byte_strides(),
        "typestr": "<V2" if spec.dtype is dtypes.bfloat16 else spec.dtype._numpy.str,
        "stream": interface_of(tensor.device).stream().handle,
        "version": 3,
    }


def cuda_array_interface(self: Tensor) -> dict[str, Any]:
    """Describes a GPU's tensor to CuPy, PyTorch or Numba, and shares its memory for good."""
    if not self.is_cuda or self._storage.value.packed is not None:
        raise AttributeError("only a plain tensor on a GPU has __cuda_array_interface__")
    if self._spec.dtype in dtypes.FLOAT8:
        raise AttributeError("__cuda_array_interface__ has no name for an 8-bit float")
    return _describe(self)


def from_cuda_array(owner: Any) -> Tensor:
    """Return a tensor over another library's array."""
    interface = owner.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise ValueError("the array has a mask, which a tensor cannot")
    name, (address, is_read_only) = interface["typestr"], interface["data"]
    dtype = dtypes.bfloat16 if name[1:] == "V2" else dtypes.from_numpy(np.dtype(name))
    strides = interface.get("strides")
    if name[0] == ">" or any(stride % dtype.itemsize for stride in strides or ()):
        raise ValueError(f"no tensor has the type {name!r} with byte strides {strides}")
    strides = strides and tuple([stride // dtype.itemsize for stride in strides])
    spec, device = spec_of(dtype, tuple(interface["shape"]), strides), available_device("cuda")
    if spec.numel:
        found = gpus.runtime().pointerGetAttributes(address)
        if found.type in (_DEVICE_MEMORY, _MANAGED_MEMORY):
            device = available_device(found.device)
    # PyTorch names no stream, so its default one is assumed.
    if (stream := interface.get("stream", 1)) is not None:
        interface_of(device).stream().follow_foreign(stream)
    return borrow(address, spec, owner, device, is_read_only)
