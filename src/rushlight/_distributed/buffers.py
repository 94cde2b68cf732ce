"""Tensors as MPI sees them: flat arrays on the host."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._autograd.modes import inference_mode
from .._core.dtypes import Array, DType
from .._dispatch import op
from .._ops.creation import empty
from .._ops.creation.options import strided
from .._ops.shaping import cat
from .._prims import export_array
from .._tensor import Tensor


def checked(call: str, name: str, tensor: Any) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{call}: `{name}` must be a Tensor, not {type(tensor).__name__}")
    if tensor.is_meta:
        raise ValueError(f"{call}: `{name}` is on the meta device, so it has no data to exchange")
    if tensor.layout is not strided:
        raise NotImplementedError(f"{call}: `{name}` is sparse; only all_reduce takes a COO tensor")
    return tensor


def checked_list(call: str, name: str, tensors: Any, count: int | None, like: Any) -> list[Tensor]:
    """Check a list that has a tensor for each rank, of the same type as another tensor."""
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"{call}: `{name}` must be a list of tensors, not {type(tensors).__name__}")
    if count is not None and len(tensors) != count:
        raise ValueError(f"{call}: `{name}` has {len(tensors)} tensors, for {count} ranks")
    for number, tensor in enumerate(tensors):
        checked(call, f"{name}[{number}]", tensor)
        check_types(call, tensor, tensors[0] if like is None else like)
    return list(tensors)


def check_types(call: str, tensor: Tensor, other: Tensor) -> None:
    if tensor.dtype != other.dtype:
        raise ValueError(
            f"{call}: the tensors have different dtypes, {tensor.dtype} and {other.dtype}"
        )


def check_shapes(call: str, name: str, tensors: list[Tensor], like: Tensor) -> None:
    for number, tensor in enumerate(tensors):
        if described(tensor) != described(like):
            raise RuntimeError(
                f"{call}: invalid tensor size: `{name}[{number}]` has shape {list(tensor.shape)}, "
                f"but must have {list(like.shape)}"
            )


def described(tensor: Tensor) -> str:
    """Return what the ranks must agree on: the type, and the shape but for its ones."""
    sizes = [size for size in tensor._spec.shape if size != 1]
    return f"{tensor._spec.dtype._name}{sizes or [1]}"


@op
def _lent(tensor: Tensor) -> Array:
    return export_array(tensor, False)


class Buffer:
    """Some tensors of one type, end to end, as an `array` that may have another type.

    One contiguous tensor on the host is used where it is. As in PyTorch, gradients do not see a
    write. Unless it `is_filled`, the array need not start with the tensors' elements.
    """

    def __init__(
        self, tensors: Sequence[Tensor], is_filled: bool = True, dtype: DType | None = None
    ) -> None:
        self._tensors = [tensor.data for tensor in tensors]
        first, dtype = self._tensors[0], dtype or self._tensors[0].dtype
        is_plain = first.is_cpu and not first._signs and not first.is_quantized
        if len(tensors) == 1 and is_plain and first.dtype is dtype and first.is_contiguous():
            self._flat, self._tensors = first, []
        elif is_filled:
            self._flat = cat([each.reshape(-1).to("cpu", dtype) for each in self._tensors])
        else:
            self._flat = empty(sum([each.numel() for each in tensors]), dtype=dtype, device="cpu")
        self.array: Array = _lent(self._flat).reshape(-1)

    @property
    def bytes(self) -> Array:
        return self.array.view(np.uint8)

    def apart_from(self, other: Buffer) -> Array:
        """Return the bytes, or a copy if another buffer has some of them, which MPI forbids."""
        return self.bytes.copy() if np.may_share_memory(self.array, other.array) else self.bytes

    def store(self) -> None:
        """Write the array back. The loan ends first, since work on lent memory does not fuse."""
        del self.array
        if self._tensors:
            pieces = self._flat.split([each.numel() for each in self._tensors])
            with inference_mode():  # Any tensor may be written to in that mode.
                for tensor, piece in zip(self._tensors, pieces, strict=True):
                    tensor.copy_(piece.view(tensor.shape))


NOTHING = np.empty(0, np.uint8)
