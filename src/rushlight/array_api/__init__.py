"""The Array API standard."""
