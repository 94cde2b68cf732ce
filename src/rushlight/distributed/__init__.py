"""Training across processes and machines, as in `torch.distributed`.

The examples take `dist` to be this module, after `init_process_group` has made a group of one.
"""

from .._distributed.errors import DistBackendError as DistBackendError
from .._distributed.errors import DistError as DistError
from .._distributed.errors import DistNetworkError as DistNetworkError
from .._distributed.errors import DistStoreError as DistStoreError
from .._distributed.job import is_available as is_available
from .._distributed.stores import FileStore as FileStore
from .._distributed.stores import HashStore as HashStore
from .._replicas.reducer import GradBucket as GradBucket
from .._stand_in.on_demand import publish as _publish
from . import algorithms as algorithms
from . import distributed_c10d as distributed_c10d
from . import nn as nn
from .distributed_c10d import *

_publish(__name__)
