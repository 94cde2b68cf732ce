"""Maps between sets, with their inverses and Jacobians."""
