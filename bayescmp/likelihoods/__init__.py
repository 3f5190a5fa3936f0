"""Families with no conjugate prior: those that are declared in PyMC, and the kernel estimate."""
