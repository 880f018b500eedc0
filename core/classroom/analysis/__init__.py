"""Statistics of a study's answers."""
