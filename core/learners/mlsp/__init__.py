"""Lampert's maximum-margin set prediction, and the baselines it is measured against."""

from subsetlab.core.learners.mlsp.estimator import MLSP

__all__ = ["MLSP"]
