"""Prompt sets, controls and protocols for finding teams in a language model."""
