"""The library's Automatic."""

from subsetlab.core.learners.automatic.learner import AutomaticLearner
from subsetlab.core.learners.base import SubsetEstimator


class Automatic(AutomaticLearner, SubsetEstimator):
    """Learns what people pick from sets, and how sure to be. It needs no setting.

    It sees features only and scales them itself. The same list of examples gives the same model,
    whether it comes at once or through `partial_fit`. docs/automatic.md has the mathematics.

    ``hint`` is a direction in feature space, (d,), or several, (k, d), along which items are
    expected to be liked more. Each has a weight that is learnt, and may fall to 0 or below.
    ``feature_groups`` gives the widths of the kinds of features that lie side by side in an item,
    so that the picks can weigh each kind.
    """
