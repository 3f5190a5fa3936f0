"""The estimators, the table of method names, saving and loading."""
