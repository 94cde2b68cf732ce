"""PyTorch's names for the occasions on which a kernel runs."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator

from .._autograd.modes import no_grad
from .._controls.autocast import autocast

DispatchKey = enum.StrEnum(  # type: ignore[misc]
    "DispatchKey",
    {
        name: name
        for name in (
            *(
                f"{layer}{device}"
                for layer in ("", "Autocast", "Autograd")
                for device in ("CPU", "CUDA", "XPU", "MPS")
            ),
            *("Meta", "Autograd", "CompositeExplicitAutograd", "CompositeImplicitAutograd"),
        )
    },
)


def key_of(device_type: str) -> str:
    return "Meta" if device_type.lower() == "meta" else device_type.upper()


def DispatchKeySet(key: str) -> frozenset[str]:
    return frozenset([key])


@contextlib.contextmanager
def _ExcludeDispatchKeyGuard(keys: frozenset[str]) -> Iterator[None]:
    """Pass over these kernels in a block, as one does that calls its own op again."""
    with contextlib.ExitStack() as stack:
        for device_type in ("cpu", "cuda"):
            if f"Autocast{key_of(device_type)}" in keys:
                stack.enter_context(autocast(device_type, enabled=False))
        if any(key.startswith("Autograd") for key in keys):
            stack.enter_context(no_grad())
        yield
