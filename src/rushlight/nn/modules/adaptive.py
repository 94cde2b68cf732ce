"""The classifier that spends less on rare classes."""

from ..._modules.likelihood_criteria import AdaptiveLogSoftmaxWithLoss, _ASMoutput

__all__ = ["AdaptiveLogSoftmaxWithLoss", "_ASMoutput"]
