"""PyTorch's global switches. They are remembered, for programs that put them back afterwards."""

from __future__ import annotations

from types import SimpleNamespace

from .._core import gpus

__all__ = [
    "are_deterministic_algorithms_enabled",
    "get_deterministic_debug_mode",
    "get_float32_matmul_precision",
    "is_deterministic_algorithms_warn_only_enabled",
    "set_deterministic_debug_mode",
    "set_float32_matmul_precision",
    "use_deterministic_algorithms",
]

_PRECISIONS = ("highest", "high", "medium")
_DEBUG_MODES = ("default", "warn", "error")

_chosen = SimpleNamespace(precision="highest", is_deterministic=False, warns_only=False)


def set_float32_matmul_precision(precision: str) -> None:
    """Let a GPU round float32 factors to TF32, unless it is "highest". The CPU never does.

    >>> rushlight.set_float32_matmul_precision("highest")
    """
    if precision not in _PRECISIONS:
        raise RuntimeError(
            f"set_float32_matmul_precision: {precision!r} is not one of {_PRECISIONS}"
        )
    _chosen.precision, gpus.matmul.allow_tf32 = precision, precision != "highest"


def get_float32_matmul_precision() -> str:
    """Return the lowest precision that has been permitted.

    >>> rushlight.get_float32_matmul_precision()
    'highest'
    """
    if not gpus.matmul.allow_tf32:
        return "highest"
    return "medium" if _chosen.precision == "medium" else "high"


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Change no result: a program already gives the same ones on every run.

    >>> rushlight.use_deterministic_algorithms(False)
    """
    _chosen.is_deterministic, _chosen.warns_only = bool(mode), bool(warn_only)


def are_deterministic_algorithms_enabled() -> bool:
    """Return the mode that `use_deterministic_algorithms` was last given.

    >>> rushlight.are_deterministic_algorithms_enabled()
    False
    """
    return bool(_chosen.is_deterministic)


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """Return the `warn_only` that `use_deterministic_algorithms` was last given.

    >>> rushlight.is_deterministic_algorithms_warn_only_enabled()
    False
    """
    return bool(_chosen.warns_only)


def set_deterministic_debug_mode(debug_mode: int | str) -> None:
    """Do `use_deterministic_algorithms` for "default", "warn" or "error", or their numbers.

    >>> rushlight.set_deterministic_debug_mode("default")
    """
    if debug_mode not in (*_DEBUG_MODES, 0, 1, 2):
        raise RuntimeError(
            f"set_deterministic_debug_mode: {debug_mode!r} is not one of {_DEBUG_MODES}, 0, 1 or 2"
        )
    level = _DEBUG_MODES.index(debug_mode) if isinstance(debug_mode, str) else debug_mode
    use_deterministic_algorithms(level > 0, warn_only=level == 1)


def get_deterministic_debug_mode() -> int:
    """Return the number of the mode that `set_deterministic_debug_mode` would need.

    >>> rushlight.get_deterministic_debug_mode()
    0
    """
    return (1 if _chosen.warns_only else 2) if _chosen.is_deterministic else 0
