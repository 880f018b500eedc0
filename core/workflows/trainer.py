"""Moved to core.cycle.training."""

from subsetlab.core.cycle.training import Trained  # noqa: F401
