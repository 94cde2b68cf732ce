"""Writes logs for TensorBoard, through its own package."""
