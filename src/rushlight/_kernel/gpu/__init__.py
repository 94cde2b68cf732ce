"""Kernels shaped for a GPU: the same IR, primitives and maths, spread over blocks of threads."""
