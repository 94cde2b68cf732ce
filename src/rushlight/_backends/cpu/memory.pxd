cimport cython

from ..._core cimport native
from ..._core.settings cimport Counters

cdef Counters _counters

cdef class _Chunk:
    cdef readonly object address, raw, size, start
    cdef public object used

@cython.final
cdef class BufferPool:
    cdef public object live_bytes, idle_bytes, most_idle_bytes
    cdef readonly object lock
    cdef readonly dict _loans
    cdef dict _idle
    cdef list _returned
    cdef object _on_return

    @cython.locals(chunk=_Chunk)
    cpdef allocate(self, nbytes)

    cdef _lend(self, _Chunk chunk, array, used)

    @cython.locals(chunk=_Chunk)
    cdef _collect(self)

    @cython.locals(chunks=list)
    cdef _Chunk _take(self, size)
