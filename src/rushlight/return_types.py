"""The classes of results such as `max`'s, as in `torch.return_types`."""

from ._ops.return_types import *  # noqa: F403
