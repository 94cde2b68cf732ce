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
    __complex__ = python.to_complex
    __format__ = text.formatted
    __repr__ = text.describe

    chalf = casts.chalf
    clone = formats.clone
    copy_ = overwrite.copy_
    cuda = casts.cuda
    fill_ = overwrite.fill_
    is_nonzero = python.is_nonzero
    to = casts.to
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
    half = casts.caster("half", dtypes.float16)
    int = casts.caster("int", dtypes.int32)
    long = casts.caster("long", dtypes.int64)
    short = casts.caster("short", dtypes.int16)
