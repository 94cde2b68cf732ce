cimport cython

from .._core cimport native
from .device cimport DeviceInterface

@cython.final
cdef class Context:
    cdef public bint is_inside_op, has_work_due, is_grad_enabled, is_inference
    cdef public DeviceInterface device
    cdef public object stream, interceptor, origin, saved_hooks, backward, forward_line
    cdef public tuple levels, batches, transforms
    cdef public list outer_modes, modes, due, exposed
    cdef public dict autocast
    cdef public int ignores_overrides
    cdef public Py_ssize_t writes, rebinds

@cython.final
cdef class Graph:
    cdef public Py_ssize_t serial, evaluations, visits, rebinds, next_sweep
    cdef public bint detects_anomalies, checks_for_nan
    cdef public list nodes
    cdef public object charged, shared, exposed
    cdef public dict write_backs

cdef native.PerThread _contexts

cpdef Context current()
cpdef untraceable()
