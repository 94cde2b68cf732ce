"""`rushlight inspect` and `rushlight convert`."""

from typing import Any


def add_commands(commands: Any) -> None:
    pass
