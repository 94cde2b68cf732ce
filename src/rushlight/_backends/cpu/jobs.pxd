cimport cython

from ..._core cimport native
from ..._core.settings cimport Counters

cdef Counters _counters
cdef list _forks

@cython.final
cdef class Job:
    cdef readonly object kernel, label, bytes_moved, cost
    cdef readonly tuple work
    cdef readonly bint overwrites
    cdef list _calls
    cdef Py_ssize_t _threads, _forks, _scratch_bytes

    @cython.locals(
        number=Py_ssize_t, tasks=Py_ssize_t, scratch_bytes=Py_ssize_t, count=Py_ssize_t,
        size=Py_ssize_t,
    )
    cdef list _prepare(self, kernel, Py_ssize_t thread_count, stop)

    @cython.locals(thread_count=Py_ssize_t, started=double)
    cpdef run(self, arguments, commit=*, held=*)

@cython.locals(number=Py_ssize_t, is_guarded=bint)
cpdef _run_stages(list calls, arguments, scratch, commit, bint overwrites)
