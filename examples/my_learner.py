"""A learner of your own. Copy this file, change it, and race it in Teach → Race two learners:

    subsetlab --learner-file my_learner.py

Every class here with ``fit`` and ``decision_function`` joins the list of learners. The
leaderboard scores the first.
"""

import numpy as np


class NearestMean:
    """Picks the items that lie nearer the mean of the picked than the mean of the rest."""

    title = "Nearest mean"

    def fit(self, sets, picks):
        """Each set is an array with a row for each item. Each pick lists positions in its set."""
        pairs = list(zip(sets, picks, strict=True))
        picked = np.vstack([items[chosen] for items, chosen in pairs])
        passed = np.vstack([np.delete(items, chosen, axis=0) for items, chosen in pairs])
        if len(picked) and len(passed):
            liked, other = picked.mean(axis=0), passed.mean(axis=0)
            self.coef_ = liked - other
            self.intercept_ = -self.coef_ @ (liked + other) / 2
        else:  # so far everything has been picked, or nothing has
            self.coef_ = np.zeros(picked.shape[1])
            self.intercept_ = 1.0 if len(picked) else -1.0
        return self

    def decision_function(self, sets):
        """An array of scores for each set. Items above 0 are picked, so give no probabilities."""
        return [items @ self.coef_ + self.intercept_ for items in sets]
