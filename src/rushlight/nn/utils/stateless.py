"""The older home of `func.functional_call`."""

from ..._func.modules import stateless_call as functional_call

__all__ = ["functional_call"]
