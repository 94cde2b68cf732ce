"""The Array API standard."""

__all__: list[str] = []
