"""`rushlight info` and `rushlight cache`."""

from typing import Any


def add_commands(commands: Any) -> None:
    pass
