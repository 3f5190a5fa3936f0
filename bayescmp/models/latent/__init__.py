"""Fitting when some rows have no label: their class is summed out."""
