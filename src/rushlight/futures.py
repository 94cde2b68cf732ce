"""Results that come later."""

from ._distributed.futures import Future, collect_all, wait_all
from ._stand_in.on_demand import publish as _publish

__all__ = ["Future", "collect_all", "wait_all"]

_publish(__name__)
