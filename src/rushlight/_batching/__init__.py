"""What `vmap` rests on: its levels, and how a prim on batched tensors becomes one on plain ones."""
