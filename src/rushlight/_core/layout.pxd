cimport cython

@cython.locals(result=list, dim=Py_ssize_t)
cpdef tuple broadcast_pair(shape, other)

@cython.locals(shown=list, dim=Py_ssize_t, added=Py_ssize_t)
cpdef tuple broadcast_strides(shape, strides, target)

@cython.locals(dim=Py_ssize_t)
cpdef tuple contiguous_strides(shape)

@cython.locals(dim=Py_ssize_t)
cpdef bint has_strides(shape, strides, expected) except -1

cpdef bint is_dense(shape, strides) except -1

@cython.locals(dim=Py_ssize_t)
cpdef tuple extent(shape, strides)
