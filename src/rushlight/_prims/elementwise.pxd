cimport cython

from .._core cimport layout
from .._core cimport spec as specs
from .._core.spec cimport Spec
from .._lazy.base cimport TensorBase
from .._schedule cimport steps
from .._schedule.steps cimport Map
from . cimport calls
from .calls cimport Call, FunctionCall, StepCall
from .views cimport EmptyCall

cdef dict _calls
cdef tuple _SCALAR_TYPES

@cython.locals(tensor=TensorBase)
cdef tuple _kinds(operands)

@cython.locals(spec=Spec)
cdef tuple _votes(tuple kinds)

@cython.locals(spec=Spec, is_row_major=bint)
cdef Spec _result_spec(tuple kinds, dtype)

cdef bint _descends(tuple strides) except -1
cdef dict _known(primitive)

@cython.locals(spec=Spec, place=Py_ssize_t)
cdef Call _bind(primitive, tuple kinds)

cpdef copy(source, Spec spec)
cdef Call _bind_copy(Spec source, Spec spec)
cpdef Spec dense_spec(Spec spec, dtype=*)
cpdef clone(tensor, dtype=*)
