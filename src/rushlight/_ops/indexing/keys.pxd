cimport cython

from ..._core.spec cimport Spec
from ..._lazy.base cimport TensorBase
from ..._prims cimport views

cdef tuple _as_items(key)

@cython.locals(
    spec=Spec, sizes=tuple, steps=tuple, shape=tuple, strides=tuple, picks=list,
    rank=Py_ssize_t, dim=Py_ssize_t, end=Py_ssize_t,
)
cpdef tuple split(input, key)

cdef _normalised(item)
cdef Py_ssize_t _width(TensorBase index) except -1

@cython.locals(count=Py_ssize_t)
cdef Py_ssize_t _dims_used(tuple items) except -1
