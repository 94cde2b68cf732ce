"""The base class of optimisers, the one step that most of them share, and their rules."""
