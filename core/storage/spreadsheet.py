"""Moved to ``subsetlab.core.spreadsheet``."""

from subsetlab.core.spreadsheet import csv_bytes

__all__ = ["csv_bytes"]
