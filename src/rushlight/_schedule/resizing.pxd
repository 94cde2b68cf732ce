cimport cython

from .._core.spec cimport Spec
from .launches cimport Launch, Plan
from .steps cimport Assemble, Product, Reduce, Step

@cython.final
cdef class Outline:
    cdef readonly list items, numbers
    cdef dict _places
    cdef Spec _latest
    cdef _add_number(self, number)
    cdef _add_spec(self, Spec spec)
    cdef _add_step(self, Step step)

cpdef Plan planned(tuple key)

@cython.locals(old=Launch, place=Py_ssize_t, start=Py_ssize_t)
cdef Plan _copied(Plan model, tuple key, list numbers)
