"""The creation ops."""

__all__: list[str] = []
