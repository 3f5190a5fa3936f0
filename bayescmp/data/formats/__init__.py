"""One reader for each file format. Each yields the source's cells as one `RawTable` or several."""
