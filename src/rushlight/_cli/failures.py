"""How a command ends when it cannot do its work."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def reporting(command: str) -> Iterator[None]:
    """Turn what a user can put right into one line and a status, rather than a traceback."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:  # Such as from `head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        sys.exit(f"rushlight {command}: {cause}")
    except (MemoryError, RuntimeError, TypeError, ValueError) as error:
        sys.exit(f"rushlight {command}: {str(error).removeprefix('save: ')}")
