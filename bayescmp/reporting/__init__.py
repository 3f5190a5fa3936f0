"""Tables, figures and pages, drawn from stored results with no fitting."""
