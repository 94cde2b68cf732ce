"""Finding the forward line of a failure in the backward pass."""

from .._autograd.anomalies import detect_anomaly, set_detect_anomaly

__all__ = ["detect_anomaly", "set_detect_anomaly"]
