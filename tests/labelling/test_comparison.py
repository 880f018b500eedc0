import numpy as np
import pytest

from subsetlab.core.cycle.record import Answer, ShownGrid
from subsetlab.core.features.cache import FeatureCache
from subsetlab.core.features.kinds import CLASSIC, KINDS, SIGLIP2
from subsetlab.core.labelling import comparison
from subsetlab.core.labelling.comparison import EVERYTHING, cross_validate
from subsetlab.core.learners import registry
from subsetlab.core.learners.registry import LEARNERS
from subsetlab.core.types import Example
from subsetlab.core.workers import Worker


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


def test_each_fit_is_told_what_the_cycle_would_tell_it(project, monkeypatch):
    def train(learner, matrix, examples, C, groups, **options):
        told.add((groups, *{example.targeted for example in examples}))
        return real_train(learner, matrix, examples, C, groups=groups, **options)

    told, real_train, kind = set(), registry.train, KINDS["classic+siglip2"]
    grids = np.arange(60).reshape(5, 12).tolist()
    project.journal.add((ShownGrid(tuple(g), "likeliest"), Answer(frozenset(g[:3]))) for g in grids)
    digests = [item.digest for item in project.collection.items]
    vectors = np.random.default_rng(0).normal(size=(60, SIGLIP2.width))
    monkeypatch.setenv("SUBSETLAB_CACHE", str(project.folder.with_name("cache")))
    FeatureCache().put(SIGLIP2, dict(zip(digests, vectors, strict=True)))
    FeatureCache().put(CLASSIC, dict.fromkeys(digests, np.ones(CLASSIC.width)))
    monkeypatch.setattr(registry, "train", train)
    monkeypatch.setattr(Worker, "call", lambda self, function, progress=None: function())
    comparison.start(project, ["logistic"], [kind.name])
    (job := comparison.latest_job(project)).wait()
    assert (job.error, told) == (None, {(kind.groups, True)})
    assert kind.title in comparison.stored_table(project).features.tolist()
    assert not comparison.is_out_of_date(project)
    project.journal.delete(project.journal.answered()[0].id)
    assert comparison.is_out_of_date(project)
