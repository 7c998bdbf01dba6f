"""Activations in, Report out."""
