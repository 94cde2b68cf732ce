"""The classifier that spends less on rare classes."""

from ..._modules.likelihood_criteria import AdaptiveLogSoftmaxWithLoss
from ..._modules.likelihood_criteria import _ASMoutput as _ASMoutput

__all__ = ["AdaptiveLogSoftmaxWithLoss"]
