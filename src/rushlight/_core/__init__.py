"""Element types, shapes and settings: what every other layer needs, and no tensors."""
