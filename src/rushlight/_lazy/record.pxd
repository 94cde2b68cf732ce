cimport cython

from .._core cimport native
from .._schedule.steps cimport Number, Step
from . cimport base, bounds, evaluate, execution, state
from .base cimport Node, TensorBase, Value
from .device cimport DeviceInterface
from .state cimport Context, Graph

cdef Py_ssize_t _FIRST_PRUNING, _FEWEST_TO_CUT
cdef Graph _graph

@cython.locals(
    node=Node, value=Value, operand=TensorBase, serial=Py_ssize_t, earliest=Py_ssize_t,
    weight=Py_ssize_t,
)
cpdef TensorBase record(DeviceInterface device, Step step, list operands, bint is_due=*)

@cython.locals(operand=TensorBase, number=Number, place=Py_ssize_t, count=Py_ssize_t)
cdef _link(Context context, Node node, reference, list operands)

cdef _note_buffer(Context context, Value value, TensorBase operand)
