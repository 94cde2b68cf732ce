from . cimport state
from .base cimport Storage
from .state cimport Context

cdef dict _holders

cpdef take(Storage storage, Context context)
cpdef end(Storage storage, Context holder)
