"""Carries a worker's exception to the loader."""

from __future__ import annotations

import contextlib
import pickle
import traceback
from typing import Any


class _Verbatim(str):
    """A message that `KeyError` shows as it is, line breaks and all."""

    __repr__ = str.__str__


def _pickled(thing: object) -> bytes:
    with contextlib.suppress(Exception):
        return pickle.dumps(thing)
    return b""


def _unpickled(stream: bytes) -> Any:
    with contextlib.suppress(Exception):
        return pickle.loads(stream)
    return None


class Failure:
    """An exception as text, with as much of the object as can be pickled."""

    def __init__(self, error: Exception, worker_id: int) -> None:
        self._text = (
            f"Caught {type(error).__name__} in DataLoader worker process {worker_id}.\n"
            f"Original {''.join(traceback.format_exception(error))}"
        )
        self._kinds = [
            _pickled(each) for each in type(error).__mro__ if issubclass(each, Exception)
        ]
        self._error, self._attributes = _pickled(error), _pickled(vars(error))

    def exception(self) -> Exception:
        """Return one of the same class, or of its nearest base that this process can find."""
        kind: type[Exception] = next(filter(None, map(_unpickled, self._kinds)))
        text = _Verbatim(self._text) if issubclass(kind, KeyError) else self._text
        try:
            error = kind(text)
        except Exception:
            if (original := _unpickled(self._error)) is not None:
                original.add_note(self._text)
                return original  # type: ignore[no-any-return]
            error = kind.__new__(kind, text)
        vars(error).update(_unpickled(self._attributes) or {})
        if self._text not in "".join(traceback.format_exception_only(error)):
            error.add_note(self._text)  # Its `__str__` goes by its attributes.
        return error
