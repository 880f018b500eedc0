"""The old name, until its users have moved to ``resources``."""

from subsetlab.core.workflows.teaching.resources import shared_resources as studio

__all__ = ["studio"]
