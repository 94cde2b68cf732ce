"""The options of `LinearCrossEntropyLoss`."""

from ..._modules.likelihood_criteria import LinearCrossEntropyOptions

__all__ = ["LinearCrossEntropyOptions"]
