"""TorchScript's names, which leave functions and modules as they are."""

from typing import Final

from ._stand_in.scripting import annotate, ignore, script, trace
from ._stand_in.scripting import is_capturing as is_scripting
from ._stand_in.scripting import is_capturing as is_tracing
from ._stand_in.scripting import mark as export
from ._stand_in.scripting import mark as script_if_tracing
from ._stand_in.scripting import mark as unused

__all__ = [
    "Final",
    "annotate",
    "export",
    "ignore",
    "is_scripting",
    "is_tracing",
    "script",
    "script_if_tracing",
    "trace",
    "unused",
]
