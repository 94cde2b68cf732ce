"""The classes behind `rushlight.nn`: containers of tensors, for inference."""
