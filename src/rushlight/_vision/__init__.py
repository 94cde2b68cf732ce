"""What torchvision's compiled extensions register, since they link to PyTorch and cannot load."""
