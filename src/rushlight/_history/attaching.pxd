cimport cython

from .._lazy cimport state
from .._lazy.base cimport Storage, TensorBase
from .._lazy.state cimport Context, Graph
from . cimport edges, recorder
from .nodes cimport Node, OpNode
from .programs cimport Program, View

cdef Graph _graph

@cython.locals(tensor=TensorBase, node=Node, is_any=bint)
cpdef list sources_of(Context context, list tensors, list outputs)

@cython.locals(node=OpNode, tensor=TensorBase, source=TensorBase, view=View, number=Py_ssize_t)
cpdef attach(
    Context context,
    Program program,
    result,
    list saved,
    list tensors,
    list sources,
    list outputs,
    tuple batches,
)

cdef _view_node(Context context, Program program, View view, source, output, int signs)

@cython.locals(node=OpNode)
cdef OpNode _op_node(
    Context context,
    Program program,
    list saved,
    list tensors,
    list sources,
    list outputs,
    tuple batches,
)

cpdef note_origin(Node node, bint is_small)
cpdef Storage counter_for(TensorBase tensor)

@cython.locals(tensor=TensorBase, counter=Storage, number=Py_ssize_t)
cdef _note_versions(OpNode node, list tensors)
