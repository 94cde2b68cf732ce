cimport cython

from .._prims.calls cimport Call

@cython.final
cdef class Instruction:
    cdef readonly Call call
    cdef readonly tuple sources
    cdef readonly object target
    cdef readonly list dropped

@cython.final
cdef class Trace:
    cdef readonly list instructions
    cdef list _rest, _twins
    cdef object _outline
    cdef Call _only

    cdef bint suits(self, list tensors) except -1

    @cython.locals(instruction=Instruction)
    cdef replay(self, list registers)

cdef _spread(results, tuple targets, list registers)
cdef _filled(outline, list registers)
