cimport cython

from .._history cimport attaching, edges, recorder
from .._history.nodes cimport Node
from .._lazy.base cimport Storage, TensorBase
from .._lazy.state cimport Context
from . cimport engine, owning

cdef class FunctionNode(Node):
    cdef readonly object function, face_class
    cdef readonly list places, shapes, homes
    cdef readonly Py_ssize_t argument_count
    cdef public bint materializes, is_pushing
    cdef public object saved
    cdef public tuple saved_for_forward, dirty, undifferentiated
    cdef list _saved_edges, _counters, _versions
    cdef object _unpack

    @cython.locals(inputs=list, results=list)
    cpdef run(self, Context context, forward, bint has_setup, tuple args, dict kwargs)

    @cython.locals(tensor=TensorBase, is_tracked=bint)
    cdef _take_results(self, Context context, list results, list inputs, bint is_followed)

    cdef _as_output(self, TensorBase tensor, Py_ssize_t number, list inputs)

    @cython.locals(tensor=TensorBase)
    cdef _keep(self, Context context, dict written)

    cpdef release(self)
    cdef _checked(self, grad, number)

cdef bint _is_among(thing, things) except -1
