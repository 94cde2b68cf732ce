"""The back end for NVIDIA GPUs: CUDA C, NVRTC, and device memory and streams through CuPy."""
