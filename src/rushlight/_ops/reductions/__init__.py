"""The reductions ops."""

__all__: list[str] = []
