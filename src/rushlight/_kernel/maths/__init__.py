"""Vector maths functions."""
