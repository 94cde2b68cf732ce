cimport cython

from .._core.spec cimport Spec
from .._history cimport edges
from .._history.nodes cimport Leaf, Node, OpNode, ViewNode, WriteNode
from .._lazy cimport base, state
from .._lazy.base cimport Storage, TensorBase
from .._lazy.state cimport Context, Graph
from . cimport owning

cdef Graph _graph
cdef set _plain_classes

@cython.final
cdef class Parts:
    cdef object numel
    cdef list whole, windows, grads
    cdef joined(self, Node node)

@cython.final
cdef class Pass:
    cdef readonly bint accumulates, retains, creates, has_targets
    cdef readonly dict found, notes
    cdef readonly list callbacks
    cdef list _filled
    cdef set _wanted
    cdef dict _targets, _reached, _pending

    cpdef bint will_reach(self, Node node) except -1

    @cython.locals(node=Node, edge=Node, oldest=Py_ssize_t, stack=list)
    cdef list _in_order(self, list roots)

    @cython.locals(grads=list, parts=Parts)
    cdef _send(self, Context context, Node sender, Node node, Py_ssize_t output, TensorBase grad, window)

    @cython.locals(grads=list)
    cdef list _grads_for(self, Node node)

    @cython.locals(edge=Node)
    cdef tuple _needs_of(self, Node node)

    @cython.locals(grads=list, parts=Parts, output=Py_ssize_t)
    cdef _visit(self, Context context, Node node)

    cdef _report(self, Node node, list grads)

    @cython.locals(results=list, view=ViewNode, number=Py_ssize_t)
    cdef _go_through(self, Context context, Node node, list grads, tuple needs)

@cython.locals(place=Py_ssize_t)
cdef Py_ssize_t _first_place(list grads) except -2

@cython.locals(leaf=Leaf, tensor=TensorBase, spec=Spec)
cdef _fitted(TensorBase grad, Node node, Py_ssize_t output)

cdef list _pulled(Node node, list grads, tuple needs)

@cython.locals(own=OpNode, view=ViewNode, write=WriteNode)
cpdef list pull(Node node, list grads, tuple needs)

@cython.locals(counter=Storage, number=Py_ssize_t)
cpdef check_versions(Node node, saved, list counters, list versions)

cpdef list saved_by(OpNode node)

@cython.locals(tensor=TensorBase, grad=TensorBase)
cdef bint _reach_leaf(Leaf leaf, list grads, bint creates) except -1

@cython.locals(tensor=TensorBase)
cdef _accumulate(Leaf leaf, list grads, bint is_replaced)
