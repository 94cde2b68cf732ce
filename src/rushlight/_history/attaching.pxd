cimport cython

from .._lazy cimport state
from .._lazy.base cimport Storage, TensorBase
from .._lazy.state cimport Context, Graph
from . cimport edges
from .nodes cimport Node, OpNode
from .programs cimport Program

cdef Graph _graph

@cython.locals(tensor=TensorBase, node=Node, is_any=bint)
cpdef list sources_of(Context context, list tensors, list outputs)

@cython.locals(node=OpNode, target=TensorBase, tensor=TensorBase, source=TensorBase, results=list, number=Py_ssize_t)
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

cdef _view_node(Context context, Program program, view, TensorBase source, int signs)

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

@cython.locals(tensor=TensorBase, given=TensorBase, counter=Storage)
cdef _note_versions(OpNode node, list saved, list tensors)
