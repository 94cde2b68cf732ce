"""Turn kernel IR into machine code, run it, and supply its memory."""
