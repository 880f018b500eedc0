"""The study of preferences that depend on the set."""

from subsetlab.core.evaluation.setaware.study import run

__all__ = ["run"]
