"""Slides, and what the teaching pages draw on them."""
