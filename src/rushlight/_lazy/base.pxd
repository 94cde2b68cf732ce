cimport cython

from .._core cimport native
from .._core.spec cimport Spec
from .._schedule.steps cimport Step

cdef class Storage
cdef class Node

cdef class Value:
    cdef public object device, nbytes, memory, address, packed, storage, fence, exposure, cut
    cdef public Step step
    cdef public list readers
    cdef public bint is_read_only, is_counted
    cdef public Py_ssize_t visit, number, uses
    cdef object __weakref__

    @cython.locals(storage=Storage)
    cpdef bint is_live(self) except -1

    cpdef bint is_shared(self) except -1

    @cython.locals(reader=Node)
    cpdef list pending_readers(self)

    cpdef wait(self)

@cython.final
cdef class Node(Value):
    cdef public list inputs, offsets, scalars
    cdef public object stream, origin
    cdef public Py_ssize_t status, serial, evaluations, earliest, weight
    cpdef become_ready(self, memory, address)

@cython.final
cdef class Storage:
    cdef public Value value
    cdef public Py_ssize_t version, histories
    cdef object __weakref__
    cpdef point_at(self, Value value)

cdef class TensorBase:
    cdef public Storage _storage
    cdef public Spec _spec
    cdef public object _offset
    cdef public int _signs, _bar
    cdef public Py_ssize_t _output, _seen
    cdef public object _node, _leaf, _base, _counter

cdef type _tensor_class

@cython.locals(tensor=TensorBase)
cpdef TensorBase over(Storage storage, Spec spec, offset=*)

@cython.locals(tensor=TensorBase, storage=Storage)
cpdef TensorBase holding(Value value, Spec spec)

@cython.locals(value=Value)
cpdef Value ready_value(device, memory, address, nbytes)

cpdef address_of(TensorBase tensor)

cpdef address_in(Value value, TensorBase tensor)

@cython.locals(value=Value)
cpdef list readers_of(values)

@cython.locals(node=Node, stack=list)
cpdef list nearest_live(nodes)
