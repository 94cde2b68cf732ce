"""TorchScript's names, which leave functions and modules as they are."""

from typing import Final

from ._stand_in.scripting import annotate, ignore, script, trace
from ._stand_in.scripting import has_type as isinstance
from ._stand_in.scripting import is_capturing as is_scripting
from ._stand_in.scripting import is_capturing as is_tracing
from ._stand_in.scripting import mark as _script_if_tracing
from ._stand_in.scripting import mark as export
from ._stand_in.scripting import mark as script_if_tracing
from ._stand_in.scripting import mark as unused

__all__ = [
    "Final",
    "_script_if_tracing",
    "annotate",
    "export",
    "ignore",
    "is_scripting",
    "is_tracing",
    "isinstance",
    "script",
    "script_if_tracing",
    "trace",
    "unused",
]
