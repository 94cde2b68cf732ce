cimport cython

from .._core.spec cimport Spec
from .._lazy cimport state
from .._lazy.base cimport Storage, TensorBase
from .._lazy.state cimport Context
from .nodes cimport Leaf, Node, ViewNode, WriteNode

@cython.locals(base=TensorBase)
cpdef Node node_of(TensorBase tensor)

cpdef bint requires_grad(TensorBase tensor) except -1

cpdef int signs_between(TensorBase base, TensorBase view) except -1

cpdef bint has_same_numbers(Spec view, Spec base) except -1

@cython.locals(seen=Py_ssize_t, age=Py_ssize_t, former=Node, node=Node)
cdef _derive_again(TensorBase view, TensorBase base)

@cython.locals(source=Node)
cdef Node _derived(TensorBase view, TensorBase base)

@cython.locals(node=ViewNode)
cpdef ViewNode view_node(
    str name, Node source, output, Spec base, Spec view, shift, int signs, bint is_recorded
)

@cython.locals(former=Node)
cpdef set_node(TensorBase tensor, Node node, Py_ssize_t output)

cdef _move_retained(TensorBase tensor, Node former)

cpdef mark_view(TensorBase view, TensorBase source)

@cython.locals(tensor=TensorBase, source=TensorBase)
cpdef mark_views(result, list sources, bint is_followed)

@cython.locals(source=TensorBase, found=TensorBase)
cdef TensorBase _viewed_by(TensorBase tensor, list sources)

cpdef check_target(Context context, TensorBase target)

@cython.locals(root=TensorBase)
cpdef check_writable(TensorBase target)

@cython.locals(base=TensorBase, whole=WriteNode)
cpdef note_write(TensorBase target, Node node, output)

@cython.locals(former=Node)
cdef _set_written(TensorBase tensor, Node node, output)

cpdef Storage counter_of(TensorBase tensor)

@cython.locals(counter=Storage)
cpdef count_write(TensorBase tensor)

@cython.locals(counter=Storage)
cdef _count_history(TensorBase tensor)

@cython.locals(counter=Storage)
cpdef Py_ssize_t age_of(TensorBase tensor) except -1
