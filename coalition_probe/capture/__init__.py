"""Policies in, Recording out."""
