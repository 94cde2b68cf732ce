from .._lazy cimport state
from . cimport signatures

cdef int _OVERRIDES
cdef list _modes
cdef set _plain_classes

cdef bint _are_plain(tuple things) except -1
