"""What lets code written for PyTorch run unchanged: its imports, its compilers and its switches."""
