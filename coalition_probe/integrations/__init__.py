"""One thin adapter per framework."""
