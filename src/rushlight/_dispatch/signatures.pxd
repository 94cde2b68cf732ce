cimport cython

from .._lazy.base cimport TensorBase
from .._lazy.device cimport DeviceInterface

cdef Py_ssize_t _LONGEST_KEY, _DEEPEST
cdef int _OPAQUE, _ELSEWHERE, _SIGNED, _OVERRIDES, _TRACKED, _BATCHED, _INTEGERS
cdef set _constant_classes, _plain_classes

@cython.locals(tensor=TensorBase, root=TensorBase, traits=int)
cpdef int describe(things, list key, list tensors, DeviceInterface device, Py_ssize_t depth) except -1
