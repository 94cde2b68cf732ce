cimport cython

cdef Py_ssize_t _PLACES
cdef long long[::1] _hashes, _counts

@cython.locals(code=Py_hash_t, place=Py_ssize_t)
cpdef Py_ssize_t count(key) except -1
