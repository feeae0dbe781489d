"""Prints and writes what `data` makes of a model's outputs."""
