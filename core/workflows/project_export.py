"""Moved to ``exporting``."""

from subsetlab.core.workflows.exporting import file_stem

__all__ = ["file_stem"]
