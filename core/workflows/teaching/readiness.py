"""The old name, until ``prepare`` has moved to ``workflows.preparing``."""

from subsetlab.core.workflows.preparing import Check, check, needs

__all__ = ["Check", "check", "needs"]
