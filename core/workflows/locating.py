"""Moved to ``workspace``."""

from subsetlab.core.workflows.workspace import is_project, starting_folder

__all__ = ["is_project", "starting_folder"]
