"""A package for each kind of device: its `Interface`, and a module for each family of routines."""
