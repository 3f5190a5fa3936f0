"""The only importers of matplotlib: kinds of chart, which know nothing of what they show."""
