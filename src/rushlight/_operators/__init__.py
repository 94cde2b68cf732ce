"""Ops that programs define by name: `library` and `ops`."""
