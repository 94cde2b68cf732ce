"""The ops, one file per family. Each is plain Python over the graph's primitives."""
