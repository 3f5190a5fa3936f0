"""Families that are declared in PyMC: one declaration gives both the MLE and the posterior."""
