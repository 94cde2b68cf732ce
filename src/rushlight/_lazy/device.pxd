cimport cython

from .._core cimport sightings
from .._schedule.launches cimport Launch, Plan
from .._schedule.steps cimport Step
from .base cimport Node, TensorBase, Value

cdef class Shortcut:
    cdef public dict places
    cdef bint run(self, list tensors) except -1

cdef class DeviceInterface:
    cdef readonly object name
    cdef readonly int rank
    cdef public bint has_data
    cdef dict _plans, _older_plans, _passing_plans

    cpdef TensorBase run(self, Step step, list operands)
    cpdef bint write_now(self, Step step, list operands) except -1
    cpdef bint run_alone(self, Node node) except -1
    cpdef Value allocate(self, nbytes, alignment=*)
    cpdef stream(self)
    cpdef Plan plan(self, key)
    cpdef tuple allocate_for(self, stream, nbytes)
    cpdef launch(self, Launch launch, execution)
    cpdef read(self, TensorBase tensor)

    @cython.locals(plan=Plan)
    cpdef Plan cached_plan(self, key)
