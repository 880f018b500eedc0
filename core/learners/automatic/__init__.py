"""Choosing C and the model from someone's own grids. docs/automatic.md describes the method."""
