"""Coalitions over time."""
