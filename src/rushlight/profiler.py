"""Timing ops and kernels, as in `torch.profiler`. `rushlight.profile` does so by source line."""

from ._profiler.sessions import (
    ProfilerAction,
    ProfilerActivity,
    profile,
    record_function,
    schedule,
    tensorboard_trace_handler,
)
from ._stand_in.on_demand import publish as _publish

__all__ = [
    "ProfilerAction",
    "ProfilerActivity",
    "profile",
    "record_function",
    "schedule",
    "tensorboard_trace_handler",
]

_publish(__name__)
