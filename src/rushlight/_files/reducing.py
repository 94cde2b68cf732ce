"""Describes tensors as PyTorch's pickles do, and gathers the storages that they need."""

from __future__ import annotations

from typing import Any

from .._core import dtypes
from .._modules.parameter import Parameter
from .._ops.quantized import names
from .._ops.storage.storages import TypedStorage
from .._prims import Tensor, bytes_of, view
from .._tensor import Tensor as PublicTensor
from . import named, quantized
from .pickler import Call, Name, Persistent, Pickler
from .torch_names import QUANTIZED_KEY, STORAGE_CLASSES, TENSOR, UNTYPED_STORAGE


def _no_hooks() -> Call:
    """Return a new call, since PyTorch keeps the result and tensors must not share it."""
    return Call("collections.OrderedDict", ())


class TorchPickler(Pickler):
    def __init__(self) -> None:
        super().__init__()
        self.contents: list[Tensor] = []  # What each storage holds, in row-major order.
        self._ids: dict[Any, tuple[Persistent, Any]] = {}

    def _register(self, owner: Any, contents: Tensor, kind: Any) -> tuple[Persistent, Any]:
        """Return a storage's id and its type, which its first user decides."""
        if owner not in self._ids:
            if kind not in STORAGE_CLASSES or contents.nbytes % kind.itemsize:
                kind = None
            name = Name(STORAGE_CLASSES.get(kind, UNTYPED_STORAGE))
            count = contents.nbytes // (kind or dtypes.uint8).itemsize
            key, location = str(len(self.contents)), str(contents.device)
            self._ids[owner] = Persistent(("storage", name, key, location, count)), kind
            self.contents.append(contents)
        return self._ids[owner]

    def reduce_storage(self, storage: Any) -> Persistent:
        if storage._storage.value.packed is not None:
            self.refuse("the storage of a quantized tensor", "save the tensor")
        kind = storage.dtype if isinstance(storage, TypedStorage) else None
        identifier, saved_kind = self._register(storage._storage, bytes_of(storage._storage), kind)
        if kind not in (None, saved_kind):
            self.refuse(f"a storage of {kind}", "save a tensor over it, or its untyped()")
        return identifier

    def _located(self, tensor: Tensor, kind: Any) -> tuple[tuple[Any, ...], Any]:
        """Return a storage, an offset, a shape and strides, and then the storage's type."""
        spec = tensor._spec
        strides, offset = tuple([abs(stride) for stride in spec.strides]), tensor._offset
        if spec.low < 0:  # PyTorch has no negative strides, so it gets a contiguous copy.
            identifier, kind = self._register(id(tensor), tensor, kind)
            strides, offset = view(tensor, spec.shape, None)._spec.strides, 0
        else:
            identifier, kind = self._register(tensor._storage, bytes_of(tensor._storage), kind)
        return (identifier, offset if spec.numel else 0, spec.shape, strides), kind

    def reduce_tensor(self, tensor: Any) -> Call:
        kind, attributes = type(tensor), dict(vars(tensor))
        if kind not in (PublicTensor, Parameter):
            self.refuse(f"a {kind.__qualname__}", "save it.as_subclass(Tensor)")
        bare = quantized.savable(tensor).as_subclass(PublicTensor)
        attributes = self.checked_attributes(tensor, attributes)
        if kind is Parameter:
            suffix, state = ("_with_state", (attributes,)) if attributes else ("", ())
            arguments = bare, tensor.requires_grad, _no_hooks(), *state
            return Call(f"torch._utils._rebuild_parameter{suffix}", arguments)
        call = self._reduce_quantized(bare) if bare.is_quantized else self._reduce_plain(bare)
        if not attributes:
            return call
        wrapped = Name(call.function), Name(TENSOR), call.arguments, attributes
        return Call("torch._tensor._rebuild_from_type_v2", wrapped)

    def _reduce_plain(self, tensor: Tensor) -> Call:
        dtype = tensor._spec.dtype
        place, kind = self._located(tensor, dtype)
        if kind is dtype:
            return Call("torch._utils._rebuild_tensor_v2", (*place, False, _no_hooks()))
        return Call("torch._utils._rebuild_tensor_v3", (*place, False, _no_hooks(), dtype))

    def _reduce_quantized(self, tensor: Tensor) -> Call:
        if (parameters := _torch_parameters(tensor)) is not None:
            place, _ = self._located(quantized.codes_of(tensor), tensor.dtype)
            return Call("torch._utils._rebuild_qtensor", (*place, parameters, False, _no_hooks()))
        description, parts = quantized.take_apart(tensor, keeps_storage=True)
        fields = {QUANTIZED_KEY: named.VERSION} | description | parts
        return Call("collections.OrderedDict", (list(fields.items()),))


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
