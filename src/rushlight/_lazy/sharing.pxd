from . cimport hazards
from .base cimport TensorBase, Value

cpdef write_back()
cpdef Value unshared_value(TensorBase tensor)
cpdef loan(Value value, kind, make)
cpdef prolong(Value value)
