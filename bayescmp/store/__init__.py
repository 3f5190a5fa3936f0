"""Results on disk: one file per cell, a manifest, and the tables that they add up to."""
