"""Three trials of labelling as the app does it: plain rules, stray clicks, and the sampler."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.evaluation.protocol import as_arrays
from subsetlab.core.evaluation.report import Table
from subsetlab.core.evaluation.runner import Unit
from subsetlab.core.evaluation.sessions import Faces, Simulation
from subsetlab.core.learners.baselines import ItemLogistic
from subsetlab.core.types import Example

GRIDS = 20
CHECKED_AT = (5, 10, 20)
PLAIN_RULES = {"passport": "passport", "task1": "task 1"}  # both like under 15% of the faces
SLIPS = 0.05
WITHIN, LOSES_AT_MOST = 2.0, 10.0  # points of F1


def units(collections: Mapping[str, Faces], seeds: Sequence[int]) -> list[Unit]:
    """The work for ``run_units``. A collection's key is its name in the table."""
    return [
        Unit(_name(title, rule, seed), trial, {"faces": faces, "rule": rule, "seed": seed})
        for title, faces in collections.items()
        for rule in PLAIN_RULES
        for seed in seeds
    ]


def _name(title: str, rule: str, seed: int) -> str:
    return f"Labelling {title}, {rule}, seed {seed}"


def trial(faces: Faces, rule: str, seed: int) -> dict[str, Any]:
    """F1 on unseen people after each grid, for each way of labelling."""
    simulation = Simulation(faces, FACE_RULES[rule], seed)
    ways: dict[str, dict[str, Any]] = {"random": {}, "mixed": {"mixed": True}}
    if rule == "passport":
        ways["slips"] = {"slips": SLIPS}
    result: dict[str, Any] = {"everything": simulation.pick_everything()}
    for way, options in ways.items():
        for learner in ("automatic", "svmos"):
            session = simulation.label(GRIDS, learner, **options)
            result[f"{way} {learner}"] = [simulation.score(p.predict) for p in session.predictors]
            if (way, learner) == ("random", "automatic"):
                result["logistic"] = [
                    _logistic(simulation, session.examples[:count]) for count in CHECKED_AT
                ]
    return result


def _logistic(simulation: Simulation, examples: list[Example]) -> float:
    model = ItemLogistic().fit(*as_arrays(simulation.faces.features, examples))
    return simulation.score(lambda items: model.predict([items])[0])


def table(results: Mapping[str, Any], titles: Sequence[str], seeds: Sequence[int]) -> Table:
    """From the results of ``units``; any others among them are ignored."""
    rows = []
    for build in (_plain_rows, _slips_rows, _sampler_rows):
        for title in titles:
            for rule, label in PLAIN_RULES.items():
                runs = [results[_name(title, rule, seed)] for seed in seeds]
                by_key = {key: np.array([run[key] for run in runs]) for key in runs[0]}
                for work, target, automatic, svmos, logistic, measured, met in build(by_key):
                    beside = automatic, svmos, logistic, _spread(by_key["everything"])
                    verdict = "yes" if met else "no"
                    rows.append((f"{title}, {label}: {work}", *beside, target, measured, verdict))
    columns = ["Work", "Automatic", "SVM_OS", "Logistic", "Pick everything", "Target", "Measured"]
    caption = (
        f"Simulated labelling in grids of 24. F1 on unseen people, mean ± standard deviation over "
        f"{len(seeds)} seed{'s' * (len(seeds) > 1)}. The sampler's count includes its random "
        "grids, and is the first at which its mean curve reaches the random sampler's last mean."
    )
    frame = pd.DataFrame(rows, columns=[*columns, "Met"])
    return Table("labelling", "Automatic, stray clicks and the sampler", frame, caption)


# The work, the target, three models' F1, what was measured, and whether that meets the target.
_Rows = Iterator[tuple[str, str, str, str, str, str, bool]]


def _plain_rows(runs: Mapping[str, np.ndarray]) -> _Rows:
    for position, count in enumerate(CHECKED_AT):
        automatic, svmos = (runs[f"random {each}"][:, count - 1] for each in ("automatic", "svmos"))
        logistic = runs["logistic"][:, position]
        lead = automatic.mean() - max(svmos.mean(), logistic.mean())
        scores = _spread(automatic), _spread(svmos), _spread(logistic)
        target = f"within {WITHIN:g} of the better"
        yield f"{count} grids", target, *scores, f"{lead:+.1f}", lead >= -WITHIN


def _slips_rows(runs: Mapping[str, np.ndarray]) -> _Rows:
    if "slips automatic" in runs:
        automatic, svmos = runs["slips automatic"][:, -1], runs["slips svmos"][:, -1]
        loss = runs["random automatic"][:, -1] - automatic
        work, target = f"{SLIPS:.0%} of tiles flipped", f"loses ≤ {LOSES_AT_MOST:g}"
        scores = _spread(automatic), _spread(svmos), ""
        yield work, target, *scores, f"loses {_spread(loss)}", loss.mean() <= LOSES_AT_MOST


def _sampler_rows(runs: Mapping[str, np.ndarray]) -> _Rows:
    goal, half = runs["random automatic"][:, -1].mean(), GRIDS // 2

    def needed(way: str) -> int:
        reached = np.flatnonzero(runs[f"{way} automatic"].mean(axis=0) >= goal - 1e-9)
        return int(reached[0]) + 1 if len(reached) else GRIDS + 1

    grids = needed("mixed")
    count = f"{grids} grids" if grids <= GRIDS else f"not within {GRIDS} grids"
    automatic, svmos = (runs[f"mixed {each}"][:, half - 1] for each in ("automatic", "svmos"))
    yield (
        f"sampler, {half} grids",
        f"F1 {goal:.1f} in ≤ {half} grids",
        _spread(automatic),
        _spread(svmos),
        "",
        f"{count} (random grids: {needed('random')})",
        grids <= half,
    )


def _spread(values: ArrayLike) -> str:
    scores = np.asarray(values)
    deviation = f" ± {scores.std(ddof=1):.1f}" if len(scores) > 1 else ""
    return f"{scores.mean():.1f}{deviation}"
