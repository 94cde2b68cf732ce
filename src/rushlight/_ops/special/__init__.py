"""The functions that only `rushlight.special` has. They are imported when it is first named."""
