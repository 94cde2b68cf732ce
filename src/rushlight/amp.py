"""Mixed precision."""

from ._controls.autocast import autocast, is_autocast_available

__all__ = ["autocast", "is_autocast_available"]
