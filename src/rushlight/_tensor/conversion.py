"""The methods that convert, copy and print a tensor."""

from .._core import dtypes
from .._lazy.base import Methods
from .._ops.conversion import casts, formats, overwrite, python
from .._ops.printing import text


class ConversionMethods(Methods):
    __slots__ = ()

    # Where kinds of array meet, as among Dask's chunks, the result is a tensor.
    __array_priority__ = 1000
    __array__ = python.to_array
    __array_wrap__ = python.wrap_array
    __bool__ = python.is_nonzero
    __complex__ = python.to_complex
    __float__ = python.to_float
    __format__ = text.formatted
    __index__ = python.to_index
    __int__ = python.to_int
    __repr__ = text.describe

    clone = formats.clone
    contiguous = formats.contiguous
    copy_ = overwrite.copy_
    cpu = casts.cpu
    cuda = casts.cuda
    fill_ = overwrite.fill_
    is_contiguous = formats.is_contiguous
    is_nonzero = python.is_nonzero
    item = python.item
    numpy = python.numpy
    to = casts.to
    tolist = python.tolist
    type = casts.type_
    type_as = casts.type_as
    zero_ = overwrite.zero_

    bfloat16 = casts.caster("bfloat16", dtypes.bfloat16)
    bool = casts.caster("bool", dtypes.bool_)
    byte = casts.caster("byte", dtypes.uint8)
    cdouble = casts.caster("cdouble", dtypes.complex128)
    cfloat = casts.caster("cfloat", dtypes.complex64)
    char = casts.caster("char", dtypes.int8)
    double = casts.caster("double", dtypes.float64)
    float = casts.caster("float", dtypes.float32)
    half = casts.caster("half", dtypes.float16)
    int = casts.caster("int", dtypes.int32)
    long = casts.caster("long", dtypes.int64)
    short = casts.caster("short", dtypes.int16)
