cimport cython

from ..._core cimport native
from ..._core.spec cimport Spec
from ..._lazy.base cimport Value
from ..._schedule.steps cimport Assemble, Gather, Map, Number, Positions, Reduce, Step, Write

@cython.final
cdef class SmallKernel:
    cdef object _recipe, _codes, _code
    cdef Py_ssize_t _calls
    cdef readonly native.ShortFunction function
    cpdef bint is_worth_compiling(self, Py_ssize_t calls=*) except -1
    cpdef bint is_compiled(self) except -1

cdef class SmallStep:
    cdef readonly SmallKernel kernel
    cdef readonly tuple integers
    cdef readonly object cost
    cdef object stand_in
    cdef readonly bint is_small, is_due
    cdef run(self, Step step, list operands, list words, Value result)

cdef class SmallReduction(SmallStep):
    cdef readonly tuple layout

cdef class SmallPositions(SmallStep):
    cdef run(self, Step step, list operands, list words, Value result)

cdef class SmallAssembly(SmallStep):
    cdef readonly list pieces

    @cython.locals(piece=SmallStep, place=Py_ssize_t, regions=tuple)
    cdef run(self, Step step, list operands, list words, Value result)

@cython.final
cdef class Loops:
    cdef list sizes, strides
    cdef pad(self, Py_ssize_t rank, Py_ssize_t count)
    cdef lengthen_innermost(self)
    cdef tuple steps(self, Py_ssize_t loop)
    cdef cost(self, Py_ssize_t loop, numel)

    @cython.locals(own=list)
    cdef tuple integers(self)

cdef dict _kernels
cdef SmallStep _LARGE, _DUE

@cython.locals(made=SmallStep)
cpdef SmallStep plan(Step step)

cpdef bint is_brief(elements, cost) except -1

@cython.locals(kernel=SmallKernel)
cdef SmallStep _filled(SmallStep made, tuple recipe, operands, tuple integers, cost)

cdef list _by_stride(Spec spec)

@cython.locals(made=SmallStep, is_flat=bint, view=Spec)
cpdef SmallStep map_into(form, Spec result, tuple operands)

cpdef SmallStep copy_into(Spec target, Spec source)
cdef SmallStep _assembly(step)
cdef SmallStep _gather(Step step)
cdef SmallStep _scatter(Step step)

@cython.locals(source=Spec)
cdef SmallStep _reduction(Step step)
