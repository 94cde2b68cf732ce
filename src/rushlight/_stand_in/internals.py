"""The few private names of PyTorch's that torchvision and torchaudio call in ordinary functions."""

from __future__ import annotations

from types import ModuleType

from .missing import explain_missing_names


def _assert(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def private_names() -> dict[str, object]:
    native = ModuleType("torch._C")
    vars(native).update(_log_api_usage_once=lambda event: None, _get_tracing_state=lambda: None)
    explain_missing_names(native)
    return {"_C": native, "_assert": _assert}
