"""What ops note as they run, so that gradients can be worked out afterwards."""
