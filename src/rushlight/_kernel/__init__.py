"""The kernel IR, its builder, and what is written with it. Nothing here knows of tensors."""
