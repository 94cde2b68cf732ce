cimport cython

from ..._backends.cpu.jobs cimport Job
from ..._core cimport native
from ..._core.settings cimport Counters
from ..._lazy cimport base, evaluate, hazards, record
from ..._lazy.base cimport Node, TensorBase, Value
from ..._lazy.device cimport DeviceInterface
from ..._schedule cimport resizing
from ..._schedule.launches cimport Launch, Plan
from ..._schedule.steps cimport Map, Number, Step
from . cimport small

cdef Counters _counters

cdef class Interface(DeviceInterface):
    @cython.locals(now=small.SmallStep)
    cpdef TensorBase run(self, Step step, list operands)

    @cython.locals(tensor=TensorBase, number=Number, place=Py_ssize_t)
    cdef list _words(self, Step step, list operands, list words, list held)

    @cython.locals(now=small.SmallStep, target=TensorBase, source=TensorBase, place=Py_ssize_t)
    cpdef bint write_now(self, Step step, list operands) except -1

    @cython.locals(step=Step, alone=small.SmallStep)
    cpdef bint run_alone(self, Node node) except -1

    cdef TensorBase _set_aside(self, TensorBase tensor)
    cpdef Value allocate(self, nbytes, alignment=*)
    cpdef read(self, TensorBase tensor)
    cpdef Plan plan(self, key)
    cpdef tuple allocate_for(self, stream, nbytes)

    @cython.locals(job=Job, known=Job)
    cpdef launch(self, Launch launch, execution)

@cython.locals(value=Value, inputs=Py_ssize_t, numbers=Py_ssize_t)
cdef list _words_of(Node node, list words)

