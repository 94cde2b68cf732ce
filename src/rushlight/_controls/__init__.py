"""Control over when work runs, and ways to see what it does."""
