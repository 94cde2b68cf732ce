"""The few names of `torch._C` that subclasses and libraries use in ordinary code."""

from ._controls.overrides import DisableTorchFunction as DisableTorchFunction
from ._controls.overrides import DisableTorchFunctionSubclass as DisableTorchFunctionSubclass
from ._dispatch.overrides import disabled as _disabled

_disabled_torch_function_impl = _disabled


def _log_api_usage_once(event: str) -> None:
    pass


def _get_tracing_state() -> None:
    pass
