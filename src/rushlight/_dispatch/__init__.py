"""The entry that every public call goes through, and the forms that it derives from an op."""

from .entry import op, operator
from .in_place import in_place
from .queries import overridable

__all__ = ["in_place", "op", "operator", "overridable"]
