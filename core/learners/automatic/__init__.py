"""One probabilistic model of a picked subset. docs/automatic.md gives its objective."""

from subsetlab.core.learners.automatic.estimator import Automatic

__all__ = ["Automatic"]
