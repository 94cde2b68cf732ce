"""The older home of the profiler."""

from .._profiler.events import EventList, FunctionEvent
from .._profiler.sessions import profile, record_function
from .._stand_in.on_demand import publish as _publish

__all__ = ["EventList", "FunctionEvent", "profile", "record_function"]

_publish(__name__)
