"""Controls that say where a grouping comes from."""
