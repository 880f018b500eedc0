"""Lampert's two experiments, on stand-in data."""
