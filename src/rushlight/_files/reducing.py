"""Describes tensors as PyTorch's pickles do, and gathers the storages that they need."""

from __future__ import annotations

import copy
from collections import OrderedDict
from typing import Any

from .._core import dtypes
from .._dispatch import signs
from .._modules.parameter import Buffer, Parameter
from .._ops.quantized import names
from .._ops.quantized.packed import Unreadable, packed_of
from .._ops.sparse.contents import is_sparse
from .._ops.sparse.pickling import taken_apart
from .._ops.storage.storages import TypedStorage, UntypedStorage
from .._prims import Tensor, bytes_of, view
from .._tensor import Tensor as PublicTensor
from . import named, quantized
from .pickler import Pickler, name_of
from .torch_names import QUANTIZED_KEY, STORAGE_CLASSES, TENSOR_OF_CLASS, UNTYPED_STORAGE, Codes

Reduced = tuple[Any, tuple[Any, ...]]  # A function and its arguments.


def _no_hooks() -> OrderedDict[int, Any]:
    """Return a new dict, since PyTorch keeps it and tensors must not share one."""
    return OrderedDict()


class _Stored:
    """Stands for a storage that has been given its id."""

    def __init__(self, identifier: tuple[Any, ...], kind: Any) -> None:
        self.identifier, self.kind = identifier, kind


class TorchPickler(Pickler):
    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self.contents: list[Tensor] = []  # What each storage holds, in row-major order.
        self._stored: dict[Any, _Stored] = {}

    def _register(self, owner: Any, contents: Tensor, kind: Any) -> _Stored:
        """Give a storage its id and its type, which its first user decides."""
        if owner not in self._stored:
            if kind not in STORAGE_CLASSES or contents.nbytes % kind.itemsize:
                kind = None
            name = name_of(STORAGE_CLASSES.get(kind, UNTYPED_STORAGE))
            count = contents.nbytes // (kind or dtypes.uint8).itemsize
            key, location = str(len(self.contents)), str(contents.device)
            self._stored[owner] = _Stored(("storage", name, key, location, count), kind)
            self.contents.append(contents)
        return self._stored[owner]

    def persistent_id(self, thing: Any) -> Any:
        kind = type(thing)
        if kind is _Stored:
            return thing.identifier
        if kind not in (UntypedStorage, TypedStorage, Codes):
            return None
        storage, held = (thing.storage, thing.kind) if kind is Codes else (thing, None)
        held = storage.dtype if kind is TypedStorage else held
        if (flat := bytes_of(storage._storage)).is_quantized:
            raise TypeError("save: a quantized tensor's storage has no bytes; save the tensor")
        stored = self._register(storage._storage, flat, held)
        if held not in (None, stored.kind):
            raise TypeError(
                f"save: the format has no storage of {held} here; save a tensor over it, or its "
                "untyped()"
            )
        return stored.identifier

    def _located(self, tensor: Tensor, kind: Any) -> tuple[_Stored, int, Any, Any]:
        """Return a storage, an offset, a shape and strides."""
        spec = tensor._spec
        strides, offset = tuple([abs(stride) for stride in spec.strides]), tensor._offset
        if spec.low < 0:  # PyTorch has no negative strides, so it gets a contiguous copy.
            stored = self._register(id(tensor), tensor, kind)
            strides, offset = view(tensor, spec.shape, None)._spec.strides, 0
        else:
            stored = self._register(tensor._storage, bytes_of(tensor._storage), kind)
        return stored, offset if spec.numel else 0, spec.shape, strides

    def reducer_override(self, thing: Any) -> Any:
        kind = type(thing)
        if not issubclass(kind, Tensor):
            return super().reducer_override(thing)
        if (kind.__reduce_ex__, kind.__reduce__) != (object.__reduce_ex__, PublicTensor.__reduce__):
            return NotImplemented
        bare, state = signs.bare(thing), thing.__getstate__()
        if issubclass(kind, Parameter):  # As in PyTorch, a subclass of it is not kept.
            state = dict(vars(thing))
            suffix, extra = ("_with_state", (state,)) if state else ("", ())
            function = name_of(f"torch._utils._rebuild_parameter{suffix}")
            return function, (bare, thing.requires_grad, _no_hooks(), *extra)
        function, arguments = self._reduce_bare(bare.requires_grad_(thing.requires_grad))
        state = copy.copy(state)  # If it leads back to the tensor, that needs all of it again.
        if kind is PublicTensor and not state:
            return function, arguments
        kept = PublicTensor if kind is Buffer else kind
        return name_of(TENSOR_OF_CLASS), (function, kept, arguments, state or {})

    def _reduce_bare(self, tensor: Tensor) -> Reduced:
        if is_sparse(tensor):
            return name_of("torch._utils._rebuild_sparse_tensor"), taken_apart(tensor)
        packed = packed_of(tensor)
        if isinstance(packed, Unreadable) and packed.origin and packed.origin[2] is tensor._spec:
            return packed.origin[0], packed.origin[1]
        if (tensor := quantized.savable(tensor)).is_quantized:
            return self._reduce_quantized(tensor)
        return self._reduce_plain(tensor, tensor._spec.dtype)

    def _reduce_plain(self, tensor: Tensor, dtype: Any) -> Reduced:
        arguments = *self._located(tensor, dtype), tensor.requires_grad, _no_hooks()
        if arguments[0].kind is dtype:
            return name_of("torch._utils._rebuild_tensor_v2"), arguments
        return name_of("torch._utils._rebuild_tensor_v3"), (*arguments, dtype)

    def _reduce_quantized(self, tensor: Tensor) -> Reduced:
        if (parameters := _torch_parameters(tensor)) is not None:
            place = self._located(quantized.codes_of(tensor), tensor.dtype)
            arguments = *place, parameters, False, _no_hooks()
            return name_of("torch._utils._rebuild_qtensor"), arguments
        description, parts = quantized.take_apart(tensor, keeps_storage=True)
        fields = {QUANTIZED_KEY: named.VERSION} | description | parts
        return OrderedDict, (list(fields.items()),)


def _torch_parameters(tensor: Tensor) -> tuple[Any, ...] | None:
    """Return the scales and zero points as PyTorch has them, if it can have this tensor."""
    if quantized.storage_of(tensor).given_scales is None:
        return None
    if (sharing := tensor.qscheme()) is names.per_tensor_affine:
        return sharing, tensor.q_scale(), tensor.q_zero_point()
    try:
        axis = tensor.q_per_channel_axis()
    except RuntimeError:  # No one dimension of the view has the channels.
        return None
    return sharing, tensor.q_per_channel_scales(), tensor.q_per_channel_zero_points(), axis
