"""Files, frames, built-in and simulated sets, as a Dataset and as blocks of numbers."""
