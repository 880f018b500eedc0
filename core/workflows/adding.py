"""Moved to ``importing``."""

from subsetlab.core.workflows.importing import Upload, typed_path

__all__ = ["Upload", "typed_path"]
