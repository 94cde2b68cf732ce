"""Saves memory by running a function again in the backward pass, in place of keeping its work."""
