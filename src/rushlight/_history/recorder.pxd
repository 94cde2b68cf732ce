cimport cython

from .._core cimport spec as specs
from .._core.spec cimport Spec
from .._lazy.base cimport TensorBase
from .._lazy.state cimport Context
from .._prims cimport calls, views
from .._prims.calls cimport Call, Interceptor
from . cimport edges
from .programs cimport Program, Saved, Step, Use, View, Write

cdef Py_ssize_t _INACTIVE, _MOST_OUTPUTS_TO_SEARCH

@cython.final
cdef class Place:
    cdef Spec spec
    cdef object start, owner
    cdef Py_ssize_t buffer, input
    cdef Use use(self, TensorBase tensor, Spec spec)

cdef Place _DETACHED

cdef _start_of(TensorBase tensor)
cpdef bint is_inexact(dtype) except -1
cpdef list tensors_in(result)

cdef class Recorder(Interceptor):
    cdef readonly Program program
    cdef readonly list saved
    cdef Context _context
    cdef list _tensors, _held, _records
    cdef dict _by_tensor, _by_storage, _recent
    cdef bint _by_memory, _has_read
    cdef object _first_storage

    cdef _add_input(self, TensorBase tensor, Py_ssize_t number, bint is_active)

    @cython.locals(program=Program)
    cdef Py_ssize_t _new_buffer(self, Spec spec, TensorBase tensor) except -1

    cdef _know_tensor(self, TensorBase tensor, Place place)
    cdef _know_storage(self, TensorBase tensor, Place place)

    @cython.locals(place=Place)
    cdef Place _place_of(self, TensorBase tensor)

    @cython.locals(tensor=TensorBase)
    cdef Use _use_of(self, operand)

    cdef Py_ssize_t _input_of(self, TensorBase tensor) except -2
    cdef Py_ssize_t _input_under(self, TensorBase tensor) except -2
    cpdef handle(self, Call call, list operands)
    cdef _check_plain(self, Use use)

    @cython.locals(place=Place)
    cdef _view(self, Call call, list operands)

    cdef _add_step(self, Call call, list rules, list operands, list uses, result)

    @cython.locals(tensor=TensorBase)
    cdef _add_result(self, thing, list earlier)

    cdef _values_for(self, Step step, rule, list operands, result)

    @cython.locals(tensor=TensorBase, known=tuple)
    cdef _kept(self, Step step, thing)

    cdef _copy_saved(self, TensorBase tensor)

    @cython.locals(target=TensorBase, kept=list)
    cdef _write(self, call, list operands)

    cdef bint _keeps_its_result(self, TensorBase target, source, list kept) except -1

    @cython.locals(tensor=TensorBase, record=Saved, use=Use)
    cpdef Program finish(self, result, bint writes, bint aliases)

    @cython.locals(target=TensorBase)
    cdef _note_target(self, bint writes, bint aliases)

    @cython.locals(step=Step, use=Use, record=Saved)
    cdef _drop_what_is_unused(self)

    cdef _history_of(self, Use use, Py_ssize_t input)

    @cython.locals(known=Use, number=Py_ssize_t)
    cdef _output(self, Use use)

@cython.locals(other=TensorBase)
cdef list _places_in(list things, TensorBase tensor)

cdef _spec_of(thing)
