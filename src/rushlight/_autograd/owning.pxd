cimport cython

from .._core.spec cimport Spec
from .._lazy cimport base, state
from .._lazy.base cimport TensorBase

cdef Py_ssize_t _FEWEST_HOLDERS

@cython.locals(tensor=TensorBase)
cdef Py_ssize_t _holders(list grads, Py_ssize_t place) except -1

@cython.locals(tensor=TensorBase)
cpdef bint is_spare(list grads, Py_ssize_t place) except -1

cpdef bint may_overwrite(list grads, Py_ssize_t place) except -1

@cython.locals(spec=Spec)
cpdef make_own(list grads, Py_ssize_t place, Spec like)
