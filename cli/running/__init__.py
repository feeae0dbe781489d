"""Runs and times a model, for one set of inputs or for a folder of them."""
