"""Parameters that are given either as probabilities or as logits."""

from __future__ import annotations

from operator import attrgetter
from typing import Any

from ..._core.layout import Size
from ..._tensor import Tensor
from .. import constraints
from ..utils import broadcast_all, lazy_property, logits_to_probs, probs_to_logits

BINARY = {"probs": constraints.unit_interval, "logits": constraints.real}
CATEGORICAL = {"probs": constraints.simplex, "logits": constraints.real_vector}
ODDS = ("probs", "logits", "_param")


def chosen(probs: Any, logits: Any) -> tuple[str, Any]:
    if (probs is None) == (logits is None):
        raise ValueError("Either `probs` or `logits` must be specified, but not both.")
    return ("logits", logits) if probs is None else ("probs", probs)


class Odds:
    """Keeps the form that was given, as `_param` too, and computes the other when it is read."""

    _param: Tensor
    _is_binary = True

    def _set_odds(self, probs: Any, logits: Any, *others: Any) -> list[Tensor]:
        """Take one form. Return the other parameters, broadcast with it."""
        name, given = chosen(probs, logits)
        self._param, *rest = broadcast_all(given, *others)
        setattr(self, name, self._param)
        return rest

    @lazy_property
    def probs(self) -> Tensor:
        return logits_to_probs(self.logits, self._is_binary)

    @lazy_property
    def logits(self) -> Tensor:
        return probs_to_logits(self.probs, self._is_binary)

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` and of `logits`.

        >>> rushlight.distributions.Categorical(rushlight.ones(2, 3)).param_shape
        torch.Size([2, 3])
        """
        return self._param.shape

    def _new(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._param.new(*args, **kwargs)


def delegated(path: str) -> Any:
    """Return a property that reads an attribute of the distribution that another is built on."""

    def read(self: Any) -> Any:
        """A parameter of the distribution that this one is built on.

        >>> rushlight.distributions.LogNormal(0, 2).scale
        tensor(2.)
        """
        return attrgetter(path)(self)

    return property(read)


class CategoricalOdds:
    """Takes its parameters from an inner `Categorical`."""

    _categorical: Any
    probs = delegated("_categorical.probs")
    logits = delegated("_categorical.logits")
    param_shape = delegated("_categorical.param_shape")
    _param = delegated("_categorical._param")
    _new = delegated("_categorical._new")
