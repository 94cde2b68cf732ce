"""How PyTorch's pickles name types, constants and storages."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from .._core import dtypes
from .._core.foreign import COMPLEX32, ForeignType
from .._ops.creation import options
from .._ops.quantized import names
from .._ops.storage.storages import UntypedStorage
from .allow_list import ALLOWED
from .errors import PickleError, brief
from .placeholder import Placeholder
from .shapes import checked_count

# The first key of the `OrderedDict` that stands for a tensor whose scheme PyTorch lacks.
QUANTIZED_KEY = "rushlight.quantized"


_FOREIGN_NAMES = """
    float4_e2m1fn_x2 bits1x8 bits2x4 bits4x2 bits8 quint4x2 quint2x4
    per_channel_affine_float_qparams
"""
_FOREIGN = [
    *map(ForeignType, _FOREIGN_NAMES.split()),
    *[ForeignType(f"{sign}int{bits}") for sign in ("", "u") for bits in range(1, 8)],
    ForeignType("bits16", 2),
    ForeignType("qint32", 4),
    COMPLEX32,
]
_OURS = [
    *dtypes.BY_NAME.values(),
    *names.QUANTIZED_TYPES.values(),
    *[thing for thing in vars(names).values() if isinstance(thing, names.qscheme)],
    options.contiguous_format,
    options.preserve_format,
    *options.FORMAT_RANKS,
]
CONSTANTS: dict[str, Any] = {repr(thing): thing for thing in (*_OURS, *_FOREIGN)}

_CLASSIC_NAMES = """
    Bool:bool Byte:uint8 Char:int8 Short:int16 Int:int32 Long:int64 Half:float16 BFloat16:bfloat16
    Float:float32 Double:float64 ComplexFloat:complex64 ComplexDouble:complex128 QInt8:qint8
    QUInt8:quint8 QInt32:qint32 QUInt4x2:quint4x2 QUInt2x4:quint2x4
"""
STORAGE_CLASSES = {
    CONSTANTS[f"torch.{name}"]: f"torch.{prefix}Storage"
    for prefix, name in (pair.split(":") for pair in _CLASSIC_NAMES.split())
}
UNTYPED_STORAGE = "torch.storage.UntypedStorage"
_STORED_TYPES = {name: kind for kind, name in STORAGE_CLASSES.items()}
_STORED_TYPES |= {name.replace(".", ".cuda."): kind for name, kind in _STORED_TYPES.items()}
_STORED_TYPES[UNTYPED_STORAGE] = dtypes.uint8
TENSOR, PARAMETER = "torch.Tensor", "torch.nn.parameter.Parameter"
TENSOR_OF_CLASS = "torch._tensor._rebuild_from_type_v2"
ALLOWED.update(dict.fromkeys([*_STORED_TYPES, TENSOR, PARAMETER]))


@dataclass(frozen=True)
class Codes:
    """A storage whose elements are of a type that `TypedStorage` cannot have."""

    storage: UntypedStorage
    kind: Any


class StorageId(NamedTuple):
    key: str
    kind: Any  # The elements' type.
    location: str
    nbytes: int
    is_untyped: bool


def parse_id(identifier: Any) -> StorageId:
    if not (type(identifier) is tuple and len(identifier) in (5, 6)):
        raise PickleError(f"a storage's id cannot be {brief(identifier)}")
    words: list[Any] = [
        each.decode("latin-1") if type(each) is bytes else each for each in identifier
    ]
    label, kind, key, location, count = words[:5]
    if not all(type(word) is str for word in (label, key, location)):
        raise PickleError("a storage's id is damaged")
    if label != "storage":
        raise PickleError(f"the pickle holds a {brief(label)}, which is not a storage")
    if type(kind) is not Placeholder or kind.class_name not in _STORED_TYPES:
        raise PickleError(f"a storage's class cannot be {brief(getattr(kind, 'class_name', kind))}")
    if len(words) == 6 and words[5] is not None:
        raise PickleError("views of storages, from before PyTorch 0.4, are not supported")
    stored = _STORED_TYPES[kind.class_name]
    nbytes = checked_count(count, "a storage's size") * stored.itemsize
    return StorageId(key, stored, location, nbytes, kind.class_name == UNTYPED_STORAGE)
