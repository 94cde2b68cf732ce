"""The private functions that PyTorch's tensors name when `pickle` itself has pickled them.

The stand-in offers them in `torch._utils`, `torch._tensor` and `torch.storage`.
"""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

from .._ops.storage.pickling import restore_state
from .._ops.storage.storages import TypedStorage, UntypedStorage
from .._prims import alias
from .._tensor import Tensor
from . import pytorch
from .placement import Options, Placement
from .rebuilding import TorchUnpickler
from .source import opened

__all__ = ["Tensor", "TypedStorage", "UntypedStorage"]


def _load_from_bytes(data: bytes) -> Any:
    with opened(io.BytesIO(data)) as source:
        return pytorch.read_legacy(source, Options(Placement()))


def _constructor(name: str) -> Callable[..., Any]:
    def rebuild(*arguments: Any) -> Any:
        make = TorchUnpickler.constructors[f"torch._utils.{name}"]
        assert make is not None
        return make(TorchUnpickler("a pickle", Options(Placement()), None), *arguments)

    return rebuild


_rebuild_tensor = _constructor("_rebuild_tensor")
_rebuild_tensor_v2 = _constructor("_rebuild_tensor_v2")
_rebuild_tensor_v3 = _constructor("_rebuild_tensor_v3")
_rebuild_qtensor = _constructor("_rebuild_qtensor")
_rebuild_parameter = _constructor("_rebuild_parameter")


def _rebuild_parameter_with_state(data: Tensor, requires_grad: bool, hooks: Any, state: Any) -> Any:
    return restore_state(_rebuild_parameter(data, requires_grad, hooks), state)


def _rebuild_from_type_v2(function: Any, kind: Any, arguments: Any, state: Any) -> Any:
    made = function(*arguments)
    return restore_state(alias(made, kind).requires_grad_(made.requires_grad), state)
