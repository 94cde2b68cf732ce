cimport cython

from ..._core cimport native
from ..._core.spec cimport Spec
from ..._lazy cimport base
from ..._lazy.base cimport TensorBase
from ..._lazy.device cimport DeviceInterface, Shortcut

cdef dict _active

cdef class KernelSequence(Shortcut):
    cdef DeviceInterface _device
    cdef native.ShortFunction _function
    cdef object _table, _held
    cdef bint _is_small
    cdef list _written, _made, _views
    cdef bint _has_guards

    @cython.locals(tensor=TensorBase)
    cdef bint run(self, list tensors) except -1

    cdef bint _passes_guards(self, list words) except -1

    @cython.locals(target=TensorBase, other=TensorBase, number=Py_ssize_t, place=Py_ssize_t)
    cdef bint _may_write(self, list tensors) except -1

cdef TensorBase _viewed(TensorBase tensor, Spec spec, nbytes)
