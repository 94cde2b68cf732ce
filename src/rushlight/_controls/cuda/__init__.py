"""GPUs, their memory and their streams."""
