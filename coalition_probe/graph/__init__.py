"""Matrix in, partitions out: cuts, hierarchies and scores."""
