cimport cython

from .._core.spec cimport Spec
from .._history.programs cimport Program, Saved, Step, Use, Write
from .._lazy cimport state
from .._lazy.base cimport TensorBase

@cython.final
cdef class ProgramPass:
    cdef Program _program
    cdef list _saved, _dense, _overwritten, _wanted
    cdef dict _parts
    cdef bint _is_spare

    @cython.locals(step=Step)
    cdef _find_wanted(self, tuple needs)

    cdef bint _is_wanted(self, Use use) except -1

    @cython.locals(program=Program, number=Py_ssize_t)
    cpdef list run(self, list grads, tuple needs)

    cdef _of_input(self, buffer)

    @cython.locals(tensor=TensorBase)
    cdef _add(self, Use use, grad)

    cdef _take(self, buffer)

    @cython.locals(needs=list, unmet=list, number=Py_ssize_t)
    cdef _undo_step(self, Step step)

    @cython.locals(given=dict)
    cdef _apply(self, Step step, rule, dict values, grad, tuple needs)

    cdef _unsaved(self, value)

    @cython.locals(target=Use)
    cdef _undo_write(self, Write step)

cdef _for_elementwise(dict values, TensorBase grad, rule, conditions)
