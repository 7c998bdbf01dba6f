"""Learners, prompt sets, experiments and the command line."""
