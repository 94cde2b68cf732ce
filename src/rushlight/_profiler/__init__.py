"""PyTorch's ways to measure a program: `profiler`, over `profile`, and counting operations."""
