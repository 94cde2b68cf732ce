cimport cython

from .._lazy.device cimport DeviceInterface, Shortcut
from .._prims.calls cimport Call

@cython.final
cdef class Instruction:
    cdef readonly Call call
    cdef readonly tuple sources
    cdef readonly object target
    cdef readonly list dropped

@cython.final
cdef class Trace:
    cdef readonly list instructions, rest, twins
    cdef public object program
    cdef list _constants
    cdef object _outline, _short_outline
    cdef Py_ssize_t _replays
    cdef Shortcut _shortcut
    cdef Call _only

    cdef bint suits(self, list tensors) except -1

    @cython.locals(instruction=Instruction, count=Py_ssize_t)
    cdef replay(self, DeviceInterface device, list registers)

    @cython.locals(shortcut=Shortcut)
    cdef _shorten(self, DeviceInterface device, list tensors)

cdef _spread(results, tuple targets, list registers)
cdef _filled(outline, list registers)
