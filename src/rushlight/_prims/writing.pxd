cimport cython

from .._core cimport layout as layouts
from .._core cimport spec as specs
from .._core.spec cimport Spec
from .._lazy cimport base, state, writes
from .._lazy.base cimport TensorBase
from . cimport calls
from .calls cimport Call

cdef class AssignCall(Call):
    cdef readonly bint is_fresh

    @cython.locals(target=TensorBase)
    cpdef run(self, list operands)

cdef class ScatterCall(Call):
    cdef readonly Spec layout
    cdef readonly object combine

    @cython.locals(target=TensorBase)
    cpdef run(self, list operands)

cdef AssignCall _ASSIGN, _ASSIGN_FRESH

@cython.locals(source=TensorBase)
cdef _assign(TensorBase target, given, bint is_fresh)

cdef _write(TensorBase target, TensorBase source, TensorBase offsets, combine, bint is_fresh)
cpdef check_distinct(TensorBase target)
