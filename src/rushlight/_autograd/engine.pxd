cimport cython

from .._core.spec cimport Spec
from .._history cimport edges
from .._history.nodes cimport Leaf, Node, OpNode, ViewNode, WriteNode
from .._lazy cimport base, state
from .._lazy.base cimport Storage, TensorBase
from .._lazy.state cimport Context, Graph

cdef Graph _graph

@cython.final
cdef class Parts:
    cdef object dense, numel
    cdef list windows, grads
    cdef joined(self)

@cython.final
cdef class Pass:
    cdef readonly bint accumulates, retains, creates
    cdef readonly dict found, notes
    cdef readonly list callbacks
    cdef set _targets, _wanted
    cdef dict _reached, _pending

    @cython.locals(node=Node, edge=Node, oldest=Py_ssize_t, stack=list)
    cdef list _in_order(self, list roots)

    @cython.locals(grads=list, parts=Parts)
    cdef _send(self, Context context, Node sender, Node node, Py_ssize_t output, TensorBase grad, window)

    @cython.locals(grads=list, results=list, edge=Node, view=ViewNode, parts=Parts, output=Py_ssize_t, number=Py_ssize_t)
    cdef _visit(self, Context context, Node node)

@cython.locals(leaf=Leaf, tensor=TensorBase, spec=Spec)
cdef _fitted(TensorBase grad, Node node, Py_ssize_t output)

cdef list _pulled(Node node, list grads, tuple needs)

@cython.locals(own=OpNode, view=ViewNode, write=WriteNode)
cpdef list pull(Node node, list grads, tuple needs)

@cython.locals(counter=Storage, number=Py_ssize_t)
cpdef check_versions(Node node, saved, list counters, list versions)

cpdef list saved_by(OpNode node)

@cython.locals(tensor=TensorBase)
cdef _reach_leaf(Leaf leaf, list grads, bint creates)

@cython.locals(tensor=TensorBase)
cdef _accumulate(Leaf leaf, grad, bint is_replaced)
