"""The elementwise ops."""

__all__: list[str] = []
