"""What an analysis found, and the forms it is read in: text, JSON, a graph and a page."""
