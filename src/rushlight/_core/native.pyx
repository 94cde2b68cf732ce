"""What `native.py` does with ctypes and NumPy's Python functions, done in C."""

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsUnsignedLongLongMask
from cpython.ref cimport Py_INCREF
from cpython.object cimport PyObject, PyTypeObject
from cpython.pythread cimport PyThread_get_thread_ident
from cpython.weakref cimport PyWeakref_NewRef
from libc.stdint cimport uint64_t

import threading
import time

cdef extern from "Python.h":
    uint64_t thread_serial "PyThreadState_GetID"(void *)
    void *PyThreadState_Get()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type, cnp.dtype, int, cnp.npy_intp *, cnp.npy_intp *, void *, int, void *
    )

cnp.import_array()

IS_COMPILED = True

cdef tuple _NOTHING = ()

cdef enum:
    MOST_DIMENSIONS = 64
    MOST_WORDS = 1024

cdef union Word:
    uint64_t integer
    double real

ctypedef void (*Short)(Word *) noexcept nogil
ctypedef void (*Long)(const char *, uint64_t, uint64_t, uint64_t) noexcept nogil


def word(number):
    return number


@cython.final
cdef class Lock:
    """An `RLock` that the interpreter's own lock makes atomic. It is seldom waited for."""

    cdef unsigned long owner
    cdef Py_ssize_t depth

    cpdef acquire(self):
        cdef unsigned long thread = PyThread_get_thread_ident()
        cdef double pause = 1e-6
        while self.depth and self.owner != thread:
            time.sleep(pause)
            pause = min(1.5 * pause, 1e-3)
        self.owner = thread
        self.depth += 1

    def release(self):
        self.depth -= 1

    # It stands for its own two methods, since binding those took most of the time of a `with`.
    @property
    def __enter__(self):
        return self

    @property
    def __exit__(self):
        return self

    def __call__(self, *error):
        if error:
            self.depth -= 1
        else:
            self.acquire()

    def _is_owned(self):
        return self.depth > 0 and self.owner == <unsigned long>PyThread_get_thread_ident()

    def _at_fork_reinit(self):
        self.depth = 0


@cython.final
cdef class PerThread:
    def __init__(self):
        self.local = threading.local()

    cdef get(self):
        """Remember the latest thread's, by a number that no later thread will have."""
        if self.thread != thread_serial(PyThreadState_Get()):
            self.remember(getattr(self.local, "value", None))
        return self.latest

    cdef set(self, value):
        self.local.value = value
        self.remember(value)

    cdef remember(self, value):
        former = self.latest  # Freeing it may run any code, so that must wait.
        self.latest, self.thread = value, thread_serial(PyThreadState_Get())


def start_at_zero(cls):
    pass


cpdef object blank(type cls):
    assert cls is not None
    return (<PyTypeObject *>cls).tp_base.tp_new(cls, <PyObject *>_NOTHING, NULL)


cpdef object weak_reference(thing):
    return PyWeakref_NewRef(thing, None)


cpdef object empty_bytes(Py_ssize_t nbytes):
    cdef cnp.npy_intp size = nbytes
    return cnp.PyArray_SimpleNew(1, &size, cnp.NPY_UINT8)


cpdef object bytes_at(owner, start, size_t address, Py_ssize_t nbytes):
    cdef cnp.npy_intp size = nbytes
    array = cnp.PyArray_SimpleNewFromData(1, &size, cnp.NPY_UINT8, <void *>address)
    cnp.set_array_base(array, owner)
    return array


cpdef object address_of(array):
    return <size_t>cnp.PyArray_DATA(<cnp.ndarray?>array)


cpdef object array_over(memory, Py_ssize_t offset, dtype, tuple shape, tuple strides):
    cdef cnp.npy_intp sizes[MOST_DIMENSIONS]
    cdef cnp.npy_intp steps[MOST_DIMENSIONS]
    cdef int dim, rank = len(shape)
    cdef char *start = cnp.PyArray_BYTES(<cnp.ndarray?>memory) + offset
    cdef int flags = cnp.PyArray_FLAGS(memory) & cnp.NPY_ARRAY_WRITEABLE
    if rank > MOST_DIMENSIONS:
        raise ValueError(f"an array cannot have {rank} dimensions")
    for dim in range(rank):
        sizes[dim], steps[dim] = shape[dim], strides[dim]
    Py_INCREF(dtype)  # NumPy takes this reference over.
    array = PyArray_NewFromDescr(cnp.ndarray, dtype, rank, sizes, steps, start, flags, NULL)
    cnp.set_array_base(array, memory)
    return array


cdef inline uint64_t _parameter(thing) except? 0:
    if type(thing) is bytes:
        return <size_t><const char *>thing
    return PyLong_AsUnsignedLongLongMask(thing)


@cython.final
cdef class function:
    cdef size_t address

    def __init__(self, size_t address):
        self.address = address

    def __call__(self, const char *arguments, first, second, third):
        cdef uint64_t a = _parameter(first), b = _parameter(second), c = _parameter(third)
        with nogil:
            (<Long>self.address)(arguments, a, b, c)


@cython.final
cdef class ShortFunction:
    def __init__(self, size_t address, str codes):
        if len(codes) > MOST_WORDS:
            raise ValueError(f"a function cannot take {len(codes)} words")
        self.address = address

    cpdef call(self, list first, tuple rest):
        cdef Word words[MOST_WORDS]
        cdef Py_ssize_t count = 0
        for number in first:
            if type(number) is float:
                words[count].real = PyFloat_AS_DOUBLE(number)
            else:
                words[count].integer = PyLong_AsUnsignedLongLongMask(number)
            count += 1
        for number in rest:
            words[count].integer = PyLong_AsUnsignedLongLongMask(number)
            count += 1
        (<Short>self.address)(words)


def number_at(size_t address, cnp.dtype dtype):
    cdef int kind = dtype.type_num
    if kind == cnp.NPY_FLOAT32:
        return (<float *>address)[0]
    if kind == cnp.NPY_FLOAT64:
        return (<double *>address)[0]
    if kind == cnp.NPY_INT64:
        return (<cnp.int64_t *>address)[0]
    if kind == cnp.NPY_BOOL:
        return (<unsigned char *>address)[0] != 0
    return bytes_at(dtype, 0, address, dtype.itemsize).view(dtype).item()
