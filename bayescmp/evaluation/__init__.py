"""Held-out predictions and simulation studies, as per-row results."""
