"""Record agents' hidden states and find the coalitions in them."""
