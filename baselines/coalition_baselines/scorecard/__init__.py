"""Populations with a known answer, and detectors scored on them."""
