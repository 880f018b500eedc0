"""The stage, and what the teaching pages draw on it."""
