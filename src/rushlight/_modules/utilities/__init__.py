"""What `nn.utils` does to a module's weights."""
