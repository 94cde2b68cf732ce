"""Element types, shapes and settings: what every other layer needs, and no tensors."""

from . import form as form  # First of all, since it decides how the others are imported.
