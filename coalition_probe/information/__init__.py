"""Activations in, dependence matrix out: estimators and null models."""
