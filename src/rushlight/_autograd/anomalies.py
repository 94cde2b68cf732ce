"""Finding the line of the forward pass that a failure in the backward pass comes from."""

from __future__ import annotations

from .._lazy.state import graph, warn

__all__ = ["is_anomaly_check_nan_enabled", "is_anomaly_enabled", "set_anomaly_enabled"]


def set_anomaly_enabled(enabled: bool, check_nan: bool = True) -> None:
    """Do `autograd.set_detect_anomaly`, with no block.

    >>> rushlight.set_anomaly_enabled(False)
    """
    graph.detects_anomalies, graph.checks_for_nan = bool(enabled), bool(check_nan)


def is_anomaly_enabled() -> bool:
    """Say whether anomalies are being detected.

    >>> rushlight.is_anomaly_enabled()
    False
    """
    return graph.detects_anomalies


def is_anomaly_check_nan_enabled() -> bool:
    """Say whether a NaN in a gradient counts as an anomaly.

    >>> rushlight.is_anomaly_check_nan_enabled()
    True
    """
    return graph.checks_for_nan


class set_detect_anomaly:
    """Turn the detection of anomalies on or off for all threads, from now on or only in a block.

    Each op then notes the calls that led to it, and a warning shows them if its backward pass
    fails. With `check_nan`, a gradient that has a NaN is such a failure. Nothing in it fuses.

    >>> x = rushlight.zeros((), requires_grad=True)
    >>> with rushlight.autograd.set_detect_anomaly(True):
    ...     (x.sqrt() * 0).backward()
    Traceback (most recent call last):
    RuntimeError: Function 'SqrtBackward0' returned nan values in its 0th output.
    """

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._outer = graph.detects_anomalies, graph.checks_for_nan
        set_anomaly_enabled(mode, check_nan)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        set_anomaly_enabled(*self._outer)


class detect_anomaly:
    """A block in which anomalies are detected, as by `set_detect_anomaly`.

    >>> with rushlight.autograd.detect_anomaly():
    ...     rushlight.is_anomaly_enabled()
    True
    """

    def __init__(self, check_nan: bool = True) -> None:
        self._check_nan = check_nan
        self._switches: list[set_detect_anomaly] = []
        warn("Anomaly Detection has been enabled. It is slow, so use it only to find a fault.")

    def __enter__(self) -> None:
        self._switches.append(set_detect_anomaly(True, self._check_nan))

    def __exit__(self, *error: object) -> None:
        self._switches.pop().__exit__()
