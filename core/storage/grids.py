"""Moved to core.cycle.record."""

from subsetlab.core.cycle.record import Answer, Deal, Event, Grid, Setup, State  # noqa: F401
