"""The set-aware learner. docs/set-aware.md describes the method."""

from subsetlab.core.learners.setaware.estimator import SetAwareSVM

__all__ = ["SetAwareSVM"]
