"""PyMC models over sufficient statistics, and their diagnostics."""
