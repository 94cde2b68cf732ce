cimport cython

from .._core.spec cimport Spec

@cython.final
cdef class Number:
    cdef readonly object dtype
    cdef object _lowest, _highest
    cdef bint _is_float, _is_integer
    cpdef convert(self, number)

cdef class Step:
    cdef readonly object name, form, size
    cdef public object cost
    cdef public Spec spec
    cdef public tuple operands
    cdef readonly Py_ssize_t weight
    cdef public object now, alone

cdef class Map(Step):
    pass

cdef class Positions(Step):
    pass

cdef class Decode(Step):
    pass

cdef class Reduce(Step):
    pass

cdef class Gather(Step):
    pass

cdef class Assemble(Step):
    cdef public tuple regions

cdef class Write(Step):
    pass

cdef class Product(Step):
    pass

cpdef Map copy_step(Spec source, Spec spec)
