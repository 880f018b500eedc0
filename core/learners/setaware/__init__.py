"""The set-aware learner. docs/set-aware.md describes the method."""

from subsetlab.core.learners.setaware.arrays import from_arrays, to_arrays
from subsetlab.core.learners.setaware.estimator import SetAwareSVM
from subsetlab.core.learners.setaware.explanations import Finding, explain, mechanisms

__all__ = ["Finding", "SetAwareSVM", "explain", "from_arrays", "mechanisms", "to_arrays"]
