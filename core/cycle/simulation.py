"""A simulated user at the app's own cycle, scored on items that the model never saw."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone

from subsetlab.core.cycle.loop import in_memory
from subsetlab.core.cycle.protocol import split_people
from subsetlab.core.cycle.record import Settings, ShownGrid
from subsetlab.core.cycle.sampling import draw
from subsetlab.core.cycle.training import Trained
from subsetlab.core.datasets.dataset import Dataset
from subsetlab.core.datasets.rules import BLOCK_RULES, FACE_RULES, Rule
from subsetlab.core.errors import InputError
from subsetlab.core.learners import registry
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.learners.validation import check_examples
from subsetlab.core.metrics import mean_scores
from subsetlab.core.types import BoolArray, Example, FloatArray, IndexArray, as_arrays

# A rule or its name, or a function from a grid's attributes to a mask or the positions picked.
User: TypeAlias = str | Rule | Callable[[pd.DataFrame], Any]

RULES = FACE_RULES | BLOCK_RULES
SAMPLERS = ("random", "mixed", "likeliest")
TRAIN_SHARE = 0.6  # 12 of 20 people, as in Guo and Gomes


@dataclass(frozen=True, eq=False)
class Simulation:
    """The seed decides who is held out, the random grids and the test grids."""

    data: Dataset
    user: User
    seed: int
    grid_size: int = 24
    test_grids: int = 100
    hold_out: bool = True

    @cached_property
    def split(self) -> tuple[IndexArray, IndexArray]:
        """The rows to train on, and the rows to test on."""
        if not self.hold_out:
            return np.arange(len(self.data)), np.arange(len(self.data))
        groups = [
            f"{row}" if group is None else group for row, group in enumerate(self.data.groups)
        ]
        halves = split_people(groups, self.seed, round(TRAIN_SHARE * len(set(groups))))
        if (fewest := min(map(len, halves))) < self.grid_size:
            raise InputError(f"Grids of {self.grid_size} cannot be dealt from {fewest} items.")
        return halves

    @cached_property
    def tests(self) -> list[Example]:
        return self.examples(self.split[1], self.test_grids, np.random.default_rng([self.seed, 0]))

    def examples(self, rows: IndexArray, count: int, rng: np.random.Generator) -> list[Example]:
        grids = (np.array(draw(rows, self.grid_size, rng)) for _ in range(count))
        return [Example(tuple(g.tolist()), frozenset(g[self.pick(g)].tolist())) for g in grids]

    def pick(self, items: Sequence[int] | IndexArray) -> BoolArray:
        user = self.user
        if isinstance(user, str):
            if user not in RULES:
                raise InputError(f"There is no user {user!r}; choose from {', '.join(RULES)}.")
            user = RULES[user]
        if isinstance(user, Rule):
            picks = user.pick([self.data.attributes[row] for row in items])
        else:
            picks = user(self.data.to_frame(list(items)).reset_index(drop=True))
        return check_examples([np.zeros((len(items), 1))], [picks])[1][0]

    def scores(self, predict: Callable[[FloatArray], IndexArray]) -> dict[str, float]:
        """Each metric's mean over the test grids, whose picks have no noise."""
        sets, picks = as_arrays(self.data.features, self.tests)
        return mean_scores(picks, map(predict, sets))

    def baselines(self) -> dict[str, float]:
        """The F1 of picking everything, and of a random subset of the right size."""
        shares = [len(test.picked) / len(test.shown) or 1.0 for test in self.tests]
        everything = self.scores(lambda items: np.arange(len(items)))["f1"]
        return {"chance": float(np.mean(shares)), "pick_everything": everything}

    def matches(self) -> set[int]:
        """The training rows that the user picks, when each is shown in a random grid."""
        order = np.random.default_rng([self.seed, 0, 2]).permutation(self.split[0])
        size = min(self.grid_size, len(order))
        grids = np.resize(order, (-(-len(order) // size), size))
        return {row for grid in grids for row in grid[self.pick(grid)].tolist()}

    def models(
        self, learner: Any, after: Sequence[int], noise: float = 0.0, sampler: str = "random"
    ) -> Iterator[Predictor]:
        """The model after each of these numbers of grids. ``noise`` flips that share of tiles."""
        return (trained.predictor for trained in self.run(learner, after, noise, sampler))

    def run(
        self,
        learner: Any,
        after: Sequence[int],
        noise: float = 0.0,
        sampler: str = "random",
        start: Sequence[int] = (),
    ) -> Iterator[Trained]:
        """As ``models``, with their examples, from rows in ``start`` that are known matches.

        It ends early once "likeliest" has shown every row.
        """
        entry = _entry(learner)
        settings = Settings(
            grid_size=self.grid_size, learner=entry.name, sampler=sampler, seed=self.seed
        )
        known = ShownGrid(tuple(start), "imported") if start else None
        cycle = in_memory(
            self.data.features,
            settings,
            self.split[0],
            lambda number: known if number == 1 else None,
            kind=self.data.kind,
            learners={**registry.LEARNERS, entry.name: entry},
        )
        if start:
            cycle.answer_as(lambda items: range(len(items)))
        rng = np.random.default_rng([self.seed, 0, 1])
        for number in range(1, max(after) + 1):
            if cycle.current(score=False) is None:
                return
            cycle.answer_as(
                lambda items: np.flatnonzero(self.pick(items) ^ (rng.random(len(items)) < noise))
            )
            if number in after and (trained := cycle.model()):
                yield trained


def _entry(learner: Any) -> registry.Learner:
    if isinstance(learner, str):
        return registry.find_learner(learner)
    if isinstance(learner, type) or not hasattr(learner, "decision_function"):
        raise InputError(
            "learner must be a name, or an estimator such as SVMOS(), "
            "with fit and decision_function."
        )
    return registry.Learner("given", type(learner).__name__, lambda: clone(learner, safe=False))


def simulate(
    dataset: Dataset,
    user: User,
    learner: Any = registry.DEFAULT,
    *,
    n_grids: int = 20,
    grid_size: int = 24,
    noise: float = 0.0,
    test_grids: int = 50,
    seed: int = 0,
    sampler: str = "random",
    start: Sequence[int] = (),
) -> pd.DataFrame:
    """Let a simulated user label grids as in the app, and return the learning curve.

    ``user`` is a rule or its name, or a function from a DataFrame of one grid's attributes to a
    boolean mask or the positions picked. ``learner`` is a name that the app knows, or an
    estimator, which is copied and given the features as they are. ``noise`` is the share of
    tiles that are clicked wrongly.

    There is a row for each number of ``grids``, with the mean of each score over test grids, and
    the F1 of ``chance`` and of ``pick_everything``. The test grids come from two fifths of the
    groups, or of the items, which are never trained on. ``found`` is the share of the other
    items' matches that have been picked so far.

    ``sampler`` is "random", "mixed" or "likeliest", which shows the best of the items not yet
    seen, and ends when there are none. ``start`` holds the positions of matches that are known
    before the first grid. With either of the last two nothing is held out, so ``found`` is the
    share of all matches, and the test grids hold items that were trained on.
    """
    _check_counts(n_grids=n_grids, grid_size=grid_size, test_grids=test_grids)
    if not 0 <= noise <= 1:
        raise InputError(f"noise must be a share from 0 to 1, not {noise!r}.")
    if sampler not in SAMPLERS:
        raise InputError(f"There is no sampler {sampler!r}; choose from {', '.join(SAMPLERS)}.")
    if np.ndim(start) != 1 or not all(
        isinstance(at, Integral) and 0 <= at < len(dataset) for at in start
    ):
        raise InputError(f"start must list positions from 0 to {len(dataset) - 1}, not {start!r}.")
    start = list(dict.fromkeys(map(int, start)))
    hold_out = sampler != "likeliest" and not start
    simulation = Simulation(dataset, user, seed, grid_size, test_grids, hold_out)
    baselines, rows, picks = simulation.baselines(), [], []
    for trained in simulation.run(learner, range(1, n_grids + 1), noise, sampler, start):
        scores = simulation.scores(trained.predictor.predict)
        rows.append({"grids": len(trained.examples) - bool(start), **scores, **baselines})
        picks.append(set().union(*(example.picked for example in trained.examples.values())))
    matches = simulation.matches()
    found = [len(picked & matches) / len(matches) if matches else np.nan for picked in picks]
    return pd.DataFrame(rows).assign(found=found)


def make_choices(
    dataset: Dataset,
    user: User,
    n_grids: int = 20,
    *,
    grid_size: int = 24,
    test: bool = False,
    seed: int = 0,
) -> tuple[list[FloatArray], list[IndexArray]]:
    """Random ground sets and a simulated user's picks, as ``fit`` and ``score`` take them.

    With ``test``, they hold only items that the same seed keeps out of its training grids.
    """
    _check_counts(n_grids=n_grids, grid_size=grid_size)
    simulation = Simulation(dataset, user, seed, grid_size)
    rng = np.random.default_rng([seed, 0 if test else 1])
    return as_arrays(dataset.features, simulation.examples(simulation.split[test], n_grids, rng))


def _check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"{name} must be a whole number, 1 or more, not {count!r}.")
