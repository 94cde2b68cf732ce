"""The methods through which other libraries take a tensor."""

from .._lazy.base import Methods
from .._ops.exchange import arrays, dlpack, functions, ufuncs


class ExchangeMethods(Methods):
    __slots__ = ()

    __array_function__ = functions.array_function
    __array_interface__ = property(arrays.array_interface)
    __array_ufunc__ = ufuncs.array_ufunc
    __dask_tokenize__ = arrays.dask_token
    __dlpack__ = dlpack.__dlpack__
    __dlpack_device__ = dlpack.__dlpack_device__
    __sizeof__ = arrays.size_in_memory

    astype = arrays.astype
    tobytes = arrays.tobytes
