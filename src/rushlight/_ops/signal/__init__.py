"""The signal ops."""

__all__: list[str] = []
