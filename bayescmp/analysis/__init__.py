"""Metrics, calibration and tests: pure functions of per-row results."""
