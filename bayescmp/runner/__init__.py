"""From a config to a plan of cells, and from cells to stored results."""
