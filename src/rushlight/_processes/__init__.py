"""Tensors across processes: what `rushlight.multiprocessing` adds to the standard module."""
