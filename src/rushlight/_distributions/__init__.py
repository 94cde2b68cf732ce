"""Probability distributions, as compositions of ops."""
