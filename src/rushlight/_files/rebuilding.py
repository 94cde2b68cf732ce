"""The functions of PyTorch's that a pickle may call, and the tensors that they build."""

from __future__ import annotations

import contextlib
import math
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any

from .._core import dtypes
from .._core.device import Device
from .._core.dtypes import DType
from .._core.foreign import ForeignType
from .._core.layout import Size
from .._history.recorder import is_inexact
from .._kernel.quantized.schemes import CHANNEL_SCHEMES
from .._modules.parameter import Parameter
from .._ops.creation import options
from .._ops.quantized import names
from .._ops.quantized.packed import Unreadable, from_codes, packed_of
from .._ops.return_types import RESULTS
from .._ops.sparse.layouts import INDEX_NAMES, sparse_bsc, sparse_bsr
from .._ops.sparse.pickling import put_together
from .._ops.storage.storages import TypedStorage, UntypedStorage, untyped
from .._prims import Tensor, alias, bytes_of, view
from .._tensor import Tensor as PublicTensor
from . import allow_list, named, quantized
from .allow_list import allow, expect, is_name
from .errors import PickleError, brief
from .memory import fetched
from .placeholder import Form, Placeholder, made_by
from .placement import Options
from .shapes import checked_count, checked_layout, checked_shape
from .torch_names import (
    CONSTANTS,
    PARAMETER,
    QUANTIZED_KEY,
    TENSOR,
    TENSOR_OF_CLASS,
    Codes,
    StorageId,
    parse_id,
)
from .unpickler import Declined, Unpickler, set_attributes

_FREE_COPIES, _COPIES_PER_BYTE = 1 << 22, 4  # In elements.
_LAYOUTS = {repr(each): each for each in (options.strided, *INDEX_NAMES, sparse_bsr, sparse_bsc)}


class TorchUnpickler(Unpickler):
    """`open_storage` gives the bytes that an id stands for. Without it, the caller has them."""

    constructors, finishers = allow_list.ALLOWED, allow_list.FINISHERS
    constants = CONSTANTS | {"builtins.Ellipsis": ...}

    def __init__(
        self, name: str, options: Options, open_storage: Callable[[StorageId], Tensor] | None
    ) -> None:
        super().__init__(options.encoding)
        self.name, self.options, self._open_storage = name, options, open_storage
        self._storages: dict[str, tuple[int, Any]] = {}
        self._spare_elements = _FREE_COPIES if open_storage else math.inf

    def persistent(self, identifier: Any) -> Any:
        if (
            type(identifier) is tuple
            and len(identifier) == 4
            and type(identifier[1]) is Placeholder
        ):
            return identifier[1]  # Before 1.6, a module's class came with its source code.
        wanted = parse_id(identifier)
        if wanted.key not in self._storages:
            assert self._open_storage is not None
            self._storages[wanted.key] = wanted.nbytes, untyped(self._open_storage(wanted)._storage)
            self._spare_elements += _COPIES_PER_BYTE * wanted.nbytes
        nbytes, storage = self._storages[wanted.key]
        if nbytes != wanted.nbytes:
            raise PickleError(f"the storage {brief(wanted.key)} is given two sizes")
        if wanted.is_untyped:
            return storage
        if isinstance(wanted.kind, DType):
            return TypedStorage(wrap_storage=storage, dtype=wanted.kind)
        return Codes(storage, wanted.kind)

    def call(self, maker: Any, arguments: Any, *, form: Form = Form.CALL) -> Any:
        made = super().call(maker, arguments, form=form)
        if type(made) is PublicTensor and type(packed := packed_of(made)) is Unreadable:
            packed.origin = packed.origin or (maker, arguments, made._spec)
        return made

    def will_copy(self, elements: int) -> None:
        """Keep many small instructions from each copying one large storage."""
        self._spare_elements -= elements
        if self._spare_elements < 0:
            raise PickleError("the pickle copies far more than the file's size can account for")

    def unreadable(self, sizes: Any, kind: str, dtype: Any) -> Tensor:
        shown = dtype if isinstance(dtype, DType | ForeignType | names.QuantizedType) else None
        return quantized.unreadable(checked_shape(sizes), kind, f"{self.name}: a tensor", shown)


@allow("collections.OrderedDict")
def _ordered_dict(unpickler: TorchUnpickler, pairs: Any = ()) -> Any:
    made = allow_list.filled(unpickler, OrderedDict(), pairs)
    if QUANTIZED_KEY not in made:
        return made
    named.check_version(made[QUANTIZED_KEY])
    if made.get("zero_points") is not None and isinstance(scales := made.get("scales"), Tensor):
        unpickler.will_copy(scales._spec.numel)
    return quantized.put_together(made, made)


def _opened(storage: Any) -> tuple[Tensor, Any]:
    """Return a storage's bytes, and the type of its elements."""
    if isinstance(storage, Codes):
        return bytes_of(storage.storage._storage), storage.kind
    expect(storage, TypedStorage | UntypedStorage, "a storage")
    return bytes_of(storage._storage), storage._dtype


def _over(flat: Tensor, dtype: DType, offset: Any, sizes: Any, steps: Any) -> Tensor:
    count = flat._spec.numel // dtype.itemsize
    shape, strides, start = checked_layout(
        sizes, expect(steps, tuple | list, "the strides"), offset, count
    )
    return view(flat, shape, strides, start, dtype)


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
    flat, _ = _opened(storage)
    if isinstance(dtype, ForeignType):
        checked_layout(sizes, steps, offset, flat._spec.numel // dtype.itemsize)
        return unpickler.unreadable(sizes, dtype._name, dtype)
    tensor = _over(flat, expect(dtype, DType, "the type"), offset, sizes, steps)
    for mark, is_set in expect({} if marks is None else marks, dict, "the marks").items():
        if expect(mark, str, "a mark") not in ("conj", "neg") or dtype is dtypes.bool_:
            raise PickleError(f"the mark {brief(mark)} is unknown")
        if expect(is_set, bool, "a mark"):
            unpickler.will_copy(min(tensor._spec.numel, tensor._spec.high - tensor._spec.low))
            tensor = _marked(fetched(tensor), mark)
    if expect(requires_grad, bool, "requires_grad") and not is_inexact(dtype):
        raise PickleError(f"a tensor of {dtype} cannot require gradients")
    return tensor.requires_grad_() if requires_grad else tensor


def _marked(tensor: Tensor, mark: str) -> Tensor:
    """Apply a conjugation or a negation that PyTorch had only noted, once for each element."""
    spec = tensor._spec
    if spec.high - spec.low >= spec.numel:
        return tensor.conj_physical() if mark == "conj" else tensor.neg()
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
    _, dtype = _opened(storage)
    return _tensor_of_type(
        unpickler, storage, offset, sizes, steps, requires_grad, None, dtype, marks
    )


@allow("torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state")
def _parameter(
    unpickler: TorchUnpickler, data: Any, requires_grad: Any, hooks: Any, state: Any = None
) -> Tensor:
    parameter: Parameter = alias(expect(data, Tensor, "the data"), Parameter)
    parameter.requires_grad = expect(requires_grad, bool, "requires_grad")
    set_attributes(parameter, state)
    return parameter


@allow(TENSOR_OF_CLASS, "torch._tensor._rebuild_from_type")
def _of_class(
    unpickler: TorchUnpickler, function: Any, kind: Any, arguments: Any, state: Any
) -> Any:
    if is_name(function, TENSOR_OF_CLASS, "torch._tensor._rebuild_from_type"):
        raise PickleError("it cannot call itself")
    made = expect(unpickler.call(function, arguments), Tensor, "the tensor")
    if is_name(kind, TENSOR, PARAMETER):
        tensor = alias(made, PublicTensor if kind.class_name == TENSOR else Parameter)
        tensor.requires_grad = made.requires_grad
        with contextlib.suppress(Declined):
            set_attributes(tensor, state)
            return tensor
    held = made_by(expect(kind, Placeholder, "the class"), Form.TENSOR, (made,))
    held.state = state
    return held


def _vector(values: Any, dtype: DType, what: str) -> Tensor:
    """Read scales or zero points: a tensor, or numbers."""
    if isinstance(values, Tensor):
        spec = values._spec
        if values.is_quantized or spec.dtype._kind != dtype._kind or spec.numel > spec.high:
            raise PickleError(f"{what} cannot be a {spec} with strides {list(spec.strides)}")
        return fetched(values)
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
    flat, kind = _opened(storage)
    sharing, *rest = expect(parameters, tuple, "the parameters") or (None,)
    for part in (kind, sharing):
        if isinstance(part, ForeignType):
            return unpickler.unreadable(sizes, part._name, kind)
    scheme = CHANNEL_SCHEMES[expect(kind, names.QuantizedType, "the storage's type")._name]
    codes = _over(flat, scheme.codes, offset, sizes, steps)
    spec = codes._spec
    if sharing is names.per_tensor_affine and len(rest) == 2:
        scales, points, axis = [rest[0]], [rest[1]], None
        stored = view(flat, flat._spec.shape, None, 0, scheme.codes)
    elif sharing is names.per_channel_affine and len(rest) == 3:
        (scales, points, axis), stored = rest, codes if spec.is_contiguous else fetched(codes)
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
    if isinstance(layout, options.Layout) and layout in INDEX_NAMES:
        try:
            return put_together(layout, expect(data, tuple, "the data"))
        except RuntimeError as error:
            raise PickleError(str(error)) from None
    sizes = [each for each in expect(data, tuple, "the data") if isinstance(each, tuple)]
    values = [each.dtype for each in data if isinstance(each, Tensor)]  # They follow the indices.
    return unpickler.unreadable(sizes[0] if sizes else None, "sparse", values and values[-1])


@allow("torch._utils._rebuild_meta_tensor_no_storage")
def _meta_tensor(unpickler: TorchUnpickler, dtype: Any, sizes: Any, steps: Any, flag: Any) -> Any:
    return unpickler.unreadable(sizes, "meta", dtype)


@allow("torch._utils._rebuild_device_tensor_from_cpu_tensor")
def _device_tensor(unpickler: TorchUnpickler, data: Any, dtype: Any, device: Any, flag: Any) -> Any:
    if expect(data, Tensor, "the data")._spec.dtype is not dtype:
        raise PickleError("the data is not of the tensor's type")
    return data


@allow("torch.serialization._get_layout")
def _layout(unpickler: TorchUnpickler, name: Any) -> Any:
    layout = _LAYOUTS.get(expect(name, str, "the name"))
    return layout or ForeignType(name[:40].removeprefix("torch."))


@allow("torch.Size")
def _size(unpickler: TorchUnpickler, sizes: Any = ()) -> Size:
    return Size(expect(size, int, "a size") for size in expect(sizes, tuple | list, "the sizes"))


@allow("torch.device")
def _device(unpickler: TorchUnpickler, kind: Any, index: Any = None) -> Device:
    number = None if index is None else checked_count(index, "the index")
    try:
        return Device(expect(kind, str, "the kind")[:40], number)
    except RuntimeError:
        raise Declined from None


def _result(kind: Any, unpickler: TorchUnpickler, members: Any, extras: Any = None) -> Any:
    if len(expect(members, tuple, "the members")) != len(kind._fields):
        raise Declined
    return tuple.__new__(kind, members)


for _name, _kind in RESULTS.items():
    allow(f"torch.return_types.{_name}")(partial(_result, _kind))


@allow("torch.torch_version.TorchVersion")
def _version(unpickler: TorchUnpickler, text: Any) -> Any:
    return expect(text, str, "the version")
