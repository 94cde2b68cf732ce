from .._lazy.base cimport TensorBase
from .._prims cimport host

cdef object _CPU, _CONTIGUOUS, _FLOAT32

cdef _real_at_hand(TensorBase tensor)
