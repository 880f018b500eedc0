"""Moved to core.cycle.record."""

from subsetlab.core.cycle.record import MAX_GRID, MAX_PROMPT, MIN_GRID, Settings  # noqa: F401
