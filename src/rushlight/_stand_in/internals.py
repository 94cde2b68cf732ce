"""The private names of PyTorch's that torchvision and torchaudio call in ordinary functions."""

from __future__ import annotations

import sys


def _assert(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def private_names() -> dict[str, object]:
    return {"_C": sys.modules["rushlight._C"], "_assert": _assert}
