"""Activations from the files that people already have. Reading a file never runs code in it."""
