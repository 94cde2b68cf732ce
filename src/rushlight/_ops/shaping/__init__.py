"""The shaping ops."""

__all__: list[str] = []
