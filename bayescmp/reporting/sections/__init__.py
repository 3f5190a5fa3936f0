"""One module per section. A part yields its blocks, or nothing if the run lacks its results."""
