from .._core cimport spec as specs
from .._core.spec cimport Spec
from .._schedule.steps cimport Gather, Positions, Reduce
from . cimport calls
from .calls cimport Call, FunctionCall, StepCall
from .views cimport EmptyCall

cdef dict _calls

cdef dict _known(kind)
cdef Call _bind_reduction(reduction, Spec source, dims, keepdim)
cdef Call _bind_gather(Spec layout, Spec offsets)
