"""Signal processing."""

from .._stand_in.missing import explain_missing_names_everywhere as _explain_missing_names
from . import windows

__all__ = ["windows"]

_explain_missing_names(__name__)
