"""Games with planted coalitions."""
