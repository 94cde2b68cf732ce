cimport cython

from .._core cimport sightings
from .._history cimport attaching, edges
from .._history.programs cimport Program
from .._lazy cimport state, turns, writes
from .._lazy.base cimport Storage, TensorBase
from .._lazy.state cimport Context, Graph
from . cimport signatures
from .traces cimport Trace

cdef int _OPAQUE, _ELSEWHERE, _SIGNED, _OVERRIDES, _TRACKED, _BATCHED
cdef Py_ssize_t _CALLS_TO_TRACE
cdef dict _traces, _NO_KEYWORDS
cdef Trace _UNTRACEABLE
cdef Graph _graph

@cython.final
cdef class Entry:
    cdef readonly object schema
    cdef object _body
    cdef bint _writes, _aliases, _aliases_any, _is_factory, _is_differentiable
    cdef int _untraced
    cdef Py_ssize_t _inplace

    @cython.locals(place=Py_ssize_t)
    cdef bint _is_writing(self, tuple args, dict kwargs) except -1

    @cython.locals(traits=int, target=TensorBase, viewed=list, counter=Storage, version=Py_ssize_t)
    cdef call(self, function, tuple args, dict kwargs)

    @cython.locals(traits=int)
    cdef int _describe_keywords(self, Context context, dict kwargs, list key, list tensors) except -1

    cpdef _run_unusual(self, Context context, int traits, tuple args, dict kwargs)

    @cython.locals(trace=Trace)
    cdef _run(self, Context context, int traits, list key, list tensors, tuple args, dict kwargs)

    @cython.locals(trace=Trace, sources=list, program=Program)
    cdef _run_tracked(
        self, Context context, int traits, list key, list tensors, tuple args, dict kwargs
    )

    cdef _run_batched(
        self, Context context, int traits, list key, list tensors, tuple args, dict kwargs
    )

    cdef _run_body(
        self, Context context, int traits, list tensors, tuple args, dict kwargs, list active
    )

    @cython.locals(trace=Trace)
    cdef _trace(
        self,
        Context context,
        int traits,
        tuple signature,
        list tensors,
        tuple args,
        dict kwargs,
        list active,
    )

cdef bint _is_due_a_trace(signature) except -1
