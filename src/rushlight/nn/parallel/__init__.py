"""The wrappers that run a model on several devices or processes."""

from ..._stand_in.on_demand import publish as _publish
from .data_parallel import DataParallel
from .distributed import DistributedDataParallel

__all__ = ["DataParallel", "DistributedDataParallel"]

_publish(__name__)
