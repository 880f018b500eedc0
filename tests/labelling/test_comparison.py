import numpy as np
import pytest

from subsetlab.core.labelling.comparison import EVERYTHING, cross_validate
from subsetlab.core.learners.registry import LEARNERS
from subsetlab.core.types import Example


def test_only_telling_features_beat_picking_everything():
    rng = np.random.default_rng(0)
    liked = np.arange(144) % 3 == 0
    # The noise is wide enough to learn by heart, so any leak between folds would show.
    features = {
        "telling": liked[:, None] + rng.normal(0, 0.1, (144, 3)),
        "noise": rng.normal(size=(144, 300)),
    }
    grids = np.arange(144).reshape(12, 12)
    examples = [Example(tuple(g.tolist()), frozenset(g[liked[g]].tolist())) for g in grids]
    table = cross_validate(
        features, examples, [LEARNERS[name] for name in ("svmos", "mlsp", "logistic")]
    )
    telling, noise = (table[table.features == kind] for kind in features)
    assert len(telling) == len(noise) == 3
    assert telling.F1.min() > 0.95
    assert telling.p.max() < 0.01
    assert noise.F1.max() < 0.6
    assert table[table.learner == EVERYTHING].F1.item() == pytest.approx(0.5)
    assert table["F1 on new images"].equals(table.F1)
