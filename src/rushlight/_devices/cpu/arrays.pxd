cimport cython

from ..._core.spec cimport Spec
from ..._lazy cimport base
from ..._lazy.base cimport TensorBase
from ..._lazy.device cimport DeviceInterface
from ..._prims cimport host as prims

@cython.locals(host=DeviceInterface, tensor=TensorBase)
cpdef tuple new_array(Spec spec)

@cython.locals(tensor=TensorBase)
cpdef bint any_pending(tuple operands) except -1

cpdef list arrays_of(tuple operands)
