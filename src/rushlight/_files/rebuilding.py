"""The functions of PyTorch's that a pickle may call, and the tensors that they build."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from .._core import dtypes
from .._core.device import Device
from .._core.dtypes import DType
from .._core.layout import Size
from .._kernel.quantized.schemes import CHANNEL_SCHEMES
from .._modules.parameter import Parameter
from .._ops.creation import options
from .._ops.quantized import names
from .._ops.quantized.packed import from_codes
from .._ops.storage.storages import TypedStorage, UntypedStorage, untyped
from .._prims import Tensor, view
from .._tensor import Tensor as PublicTensor
from . import allow_list, named, named_tuples, quantized
from .allow_list import allow, expect, set_attributes
from .errors import PickleError, brief
from .shapes import checked_count, checked_layout, checked_shape
from .torch_names import (
    CONSTANTS,
    PARAMETER,
    QUANTIZED_KEY,
    TENSOR,
    ForeignType,
    StorageId,
    parse_id,
)
from .unpickler import Constructor, Unpickler

_FREE_COPIES, _COPIES_PER_BYTE = 1 << 22, 4  # In elements.


class TorchUnpickler(Unpickler):
    """`open_storage` gives the bytes that an id stands for."""

    def __init__(self, name: str, open_storage: Callable[[StorageId], Tensor], encoding: str):
        super().__init__(encoding)
        self.name, self._open_storage = name, open_storage
        self._storages: dict[str, tuple[int, Any]] = {}
        self._spare_elements = _FREE_COPIES
        self.kinds: dict[Any, Any] = {}  # The element type that the file gives each storage.

    def find(self, name: str) -> Any:
        name = allow_list.current_name(name).replace("torch.cuda.", "torch.")
        found = allow_list.ALLOWED.get(name) or CONSTANTS.get(name)
        return found or named_tuples.record_constructor(name) or super().find(name)

    def persistent(self, identifier: Any) -> Any:
        wanted = parse_id(identifier)
        if wanted.key not in self._storages:
            storage = untyped(self._open_storage(wanted)._storage)
            self._storages[wanted.key] = wanted.nbytes, storage
            self._spare_elements += _COPIES_PER_BYTE * wanted.nbytes
            self.kinds[storage._storage] = wanted.kind
        nbytes, storage = self._storages[wanted.key]
        if nbytes != wanted.nbytes:
            raise PickleError(f"the storage {brief(wanted.key)} is given two sizes")
        if wanted.is_untyped or not isinstance(wanted.kind, DType):
            return storage
        return TypedStorage(wrap_storage=storage, dtype=wanted.kind)

    def set_state(self, target: Any, state: Any) -> None:
        if type(target) not in (OrderedDict, *allow_list.NAMESPACES):
            super().set_state(target, state)
        set_attributes(target, state)

    def will_copy(self, elements: int) -> None:
        """Keep many small instructions from each copying one large storage."""
        self._spare_elements -= elements
        if self._spare_elements < 0:
            raise PickleError("the pickle copies far more than the file's size can account for")

    def unreadable(self, sizes: Any, kind: str) -> Tensor:
        return quantized.unreadable(checked_shape(sizes), kind, f"{self.name}: a tensor")


@allow("collections.OrderedDict")
def _ordered_dict(unpickler: TorchUnpickler, pairs: Any = ()) -> Any:
    made = allow_list.filled(unpickler, OrderedDict(), pairs)
    if QUANTIZED_KEY not in made:
        return made
    named.check_version(made[QUANTIZED_KEY])
    if made.get("zero_points") is not None and isinstance(scales := made.get("scales"), Tensor):
        unpickler.will_copy(scales._spec.numel)
    return quantized.put_together(made, made)


def _kind_of(unpickler: TorchUnpickler, storage: Any) -> Any:
    if isinstance(storage, TypedStorage):
        return storage.dtype
    return unpickler.kinds[expect(storage, UntypedStorage, "a storage")._storage]


def _over(storage: Any, dtype: DType, offset: Any, sizes: Any, steps: Any) -> Tensor:
    count = storage.nbytes() // dtype.itemsize
    shape, strides, start = checked_layout(
        sizes, expect(steps, tuple | list, "the strides"), offset, count
    )
    return view(untyped(storage._storage)._flat, shape, strides, start, dtype)


@allow("torch._utils._rebuild_tensor_v3")
def _tensor_of_type(
    unpickler: TorchUnpickler,
    storage: Any,
    offset: Any,
    sizes: Any,
    steps: Any,
    requires_grad: Any,
    hooks: Any,
    dtype: Any,
    marks: Any = None,
) -> Tensor:
    _kind_of(unpickler, storage)
    if isinstance(dtype, ForeignType):
        checked_layout(sizes, steps, offset, storage.nbytes() // dtype.itemsize)
        return unpickler.unreadable(sizes, dtype._name)
    tensor = _over(storage, expect(dtype, DType, "the type"), offset, sizes, steps)
    for mark, is_set in expect({} if marks is None else marks, dict, "the marks").items():
        if expect(mark, str, "a mark") not in ("conj", "neg") or dtype is dtypes.bool_:
            raise PickleError(f"the mark {brief(mark)} is unknown")
        if expect(is_set, bool, "a mark"):
            unpickler.will_copy(min(tensor._spec.numel, tensor._spec.high - tensor._spec.low))
            tensor = _marked(tensor, mark)
    return tensor


def _marked(tensor: Tensor, mark: str) -> Tensor:
    """Apply a conjugation or a negation that PyTorch had only noted, once for each element."""
    spec = tensor._spec
    if spec.high - spec.low >= spec.numel:
        return tensor.conj() if mark == "conj" else tensor.neg()
    span = view(tensor, (spec.high - spec.low,), None, spec.low)
    return view(_marked(span, mark), spec.shape, spec.strides, -spec.low)


@allow("torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2")
def _tensor(
    unpickler: TorchUnpickler,
    storage: Any,
    offset: Any,
    sizes: Any,
    steps: Any,
    requires_grad: Any = False,
    hooks: Any = None,
    marks: Any = None,
) -> Tensor:
    dtype = _kind_of(unpickler, storage)
    return _tensor_of_type(unpickler, storage, offset, sizes, steps, False, None, dtype, marks)


@allow("torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state")
def _parameter(
    unpickler: TorchUnpickler, data: Any, requires_grad: Any, hooks: Any, state: Any = None
) -> Tensor:
    parameter: Tensor = expect(data, Tensor, "the data").as_subclass(Parameter)
    parameter._requires_grad = expect(requires_grad, bool, "requires_grad")
    set_attributes(parameter, state)
    return parameter


@allow("torch._tensor._rebuild_from_type_v2", "torch._tensor._rebuild_from_type")
def _with_attributes(
    unpickler: TorchUnpickler, function: Any, kind: Any, arguments: Any, state: Any
) -> Tensor:
    if expect(kind, Constructor, "the class").name not in (TENSOR, PARAMETER):
        raise PickleError(f"the class cannot be {kind.name}")
    if expect(function, Constructor, "the function").make is _with_attributes:
        raise PickleError("it cannot call itself")
    made = expect(unpickler.call(function, arguments), Tensor, "the tensor")
    tensor: Tensor = made.as_subclass(PublicTensor if kind.name == TENSOR else Parameter)
    set_attributes(tensor, state)
    return tensor


def _vector(values: Any, dtype: DType, what: str) -> Tensor:
    """Read scales or zero points: a tensor, or numbers."""
    if isinstance(values, Tensor):
        spec = values._spec
        if values.is_quantized or spec.dtype._kind != dtype._kind or spec.numel > spec.high:
            raise PickleError(f"{what} cannot be a {spec} with strides {list(spec.strides)}")
        return values
    for value in expect(values, list | tuple, what):
        if type(value) is not (float if dtype.is_floating_point else int) or abs(value) >= 2**63:
            raise PickleError(f"{what} cannot include {brief(value)}")
    return PublicTensor().new_tensor(values, dtype=dtype)


@allow("torch._utils._rebuild_qtensor")
def _quantized_tensor(
    unpickler: TorchUnpickler,
    storage: Any,
    offset: Any,
    sizes: Any,
    steps: Any,
    parameters: Any,
    requires_grad: Any,
    hooks: Any,
) -> Tensor:
    kind = _kind_of(unpickler, storage)
    sharing, *rest = expect(parameters, tuple, "the parameters") or (None,)
    for part in (kind, sharing):
        if isinstance(part, ForeignType):
            return unpickler.unreadable(sizes, part._name)
    scheme = CHANNEL_SCHEMES[expect(kind, names.QuantizedType, "the storage's type")._name]
    codes = _over(storage, scheme.codes, offset, sizes, steps)
    spec = codes._spec
    if sharing is names.per_tensor_affine and len(rest) == 2:
        scales, points, axis = [rest[0]], [rest[1]], None
        stored = view(untyped(storage._storage)._flat, (storage.nbytes(),), None, 0, scheme.codes)
    elif sharing is names.per_channel_affine and len(rest) == 3:
        (scales, points, axis), stored = rest, codes
        if checked_count(axis, "the axis") >= len(spec.shape):
            raise PickleError(f"axis {axis} is out of range for shape {list(spec.shape)}")
        unpickler.will_copy(spec.shape[axis] + (0 if spec.is_contiguous else spec.numel))
    else:
        raise PickleError("the parameters are neither per tensor nor per channel")
    given = (
        _vector(scales, dtypes.float64, "the scales"),
        _vector(points, dtypes.int64, "the zero points"),
    )
    if {each._spec.shape for each in given} != {(1 if axis is None else spec.shape[axis],)}:
        raise PickleError(f"the scales or the zero points do not suit shape {list(spec.shape)}")
    made = from_codes(scheme.name, stored, *given, axis)
    return view(made, spec.shape, spec.strides, codes._offset) if axis is None else made


@allow("torch._utils._rebuild_sparse_tensor")
def _sparse_tensor(unpickler: TorchUnpickler, layout: Any, data: Any) -> Tensor:
    sizes = [each for each in expect(data, tuple, "the data") if isinstance(each, tuple)]
    return unpickler.unreadable(sizes[0] if sizes else None, "sparse")


@allow("torch._utils._rebuild_meta_tensor_no_storage")
def _meta_tensor(unpickler: TorchUnpickler, dtype: Any, sizes: Any, steps: Any, flag: Any) -> Any:
    return unpickler.unreadable(sizes, "meta")


@allow("torch._utils._rebuild_device_tensor_from_cpu_tensor")
def _device_tensor(unpickler: TorchUnpickler, data: Any, dtype: Any, device: Any, flag: Any) -> Any:
    if expect(data, Tensor, "the data")._spec.dtype is not dtype:
        raise PickleError("the data is not of the tensor's type")
    return data


@allow("torch.serialization._get_layout")
def _layout(unpickler: TorchUnpickler, name: Any) -> Any:
    is_strided = expect(name, str, "the name") == repr(options.strided)
    return options.strided if is_strided else ForeignType(name[:40].removeprefix("torch."))


@allow("torch.Size")
def _size(unpickler: TorchUnpickler, sizes: Any = ()) -> Size:
    return Size(expect(size, int, "a size") for size in expect(sizes, tuple | list, "the sizes"))


@allow("torch.device")
def _device(unpickler: TorchUnpickler, kind: Any, index: Any = None) -> Device:
    number = None if index is None else checked_count(index, "the index")
    try:
        return Device(expect(kind, str, "the kind")[:40], number)
    except RuntimeError:
        raise PickleError(f"the device {brief(kind)} is unknown") from None


@allow("torch.torch_version.TorchVersion")
def _version(unpickler: TorchUnpickler, text: Any) -> Any:
    return expect(text, str, "the version")
