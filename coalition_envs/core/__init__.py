"""What the games have in common: membership, the round loop, and the interfaces around them."""
