"""Each experiment is settings, a run and an Outcome."""
