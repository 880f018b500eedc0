"""Automatic: the cost of one more grid, memory, idle columns, completing a set, and set rules."""

import argparse
import time
import tracemalloc
import warnings
from functools import cache

import numpy as np
from common import print_table, real_data

from subsetlab import SVMOS, Automatic, datasets, f1
from subsetlab.core.cycle.loop import Cycle, in_memory
from subsetlab.core.cycle.record import Grid, Settings
from subsetlab.core.cycle.simulation import Simulation
from subsetlab.core.learners import registry
from subsetlab.core.learners.automatic.fitting import last_checkpoint
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.types import Example

SEEDS, GRIDS = range(5), 20


@cache
def cmu() -> datasets.Dataset:
    return datasets.load_cmu_faces(real_data("cmu-faces.tar.gz"))


def update_times(title: str, features: np.ndarray, grids: np.ndarray, start: int) -> list[object]:
    """Processor time of the app's training, for each grid from ``start`` to the next checkpoint."""
    rng = np.random.default_rng(0)
    utility = features @ rng.normal(size=features.shape[1])
    liked = (utility > np.quantile(utility, 0.8))[grids] ^ (rng.random(grids.shape) < 0.02)
    examples = [
        Example(tuple(grid.tolist()), frozenset(grid[mask].tolist()))
        for grid, mask in zip(grids, liked, strict=True)
    ]
    end = next(count for count in range(start + 1, len(grids)) if last_checkpoint(count) == count)

    def timed(count: int, previous: Predictor | None) -> tuple[Predictor, float]:
        began = time.process_time()
        model = registry.train("automatic", features, examples[:count], previous=previous)
        return model, 1000 * (time.process_time() - began)

    model, times = timed(start, None)[0], []
    fresh = timed(start + 1, None)[1]
    for count in range(start + 1, end + 1):
        model, milliseconds = timed(count, model)
        times.append(milliseconds)
    figures = (f"{each:.0f}" for each in (fresh, times[0], times[-1], np.mean(times)))
    return [title, start, *figures, f"{times[0] / fresh:.3f}"]


def incremental() -> None:
    rng, drawn = np.random.default_rng(0), datasets.load_faces().features
    recurring = np.array([rng.choice(len(drawn), 24, replace=False) for _ in range(401)])
    distinct = np.arange(recurring.size).reshape(recurring.shape)
    collections = {
        "640 drawn faces": (drawn, recurring),
        "distinct, 384 features": (rng.normal(size=(distinct.size, 384)), distinct),
    }
    print_table(
        ["images", "grids", "fresh fit, ms", "one more", "next checkpoint", "mean to it", "ratio"],
        (
            update_times(title, *each, n)
            for title, each in collections.items()
            for n in (5, 30, 300)
        ),
    )


def memory() -> None:
    sets = np.random.default_rng(0).normal(size=(300, 240, 384))
    tracemalloc.start()
    Automatic().fit(sets, sets[..., 0] > 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    figures = f"{sets.nbytes / 1e6:.0f}", f"{peak / 1e6:.0f}", f"{peak / sets.nbytes:.1f}"
    print_table(["input, MB", "peak above it, MB", "ratio"], [figures])


def clicks(cycle: Cycle, grid: Grid, wanted: set[int]) -> tuple[int, bool]:
    """Click what is not starred, then accept the stars and untick the wrong ones, if that pays."""
    picked: list[int] = []
    while missing := wanted.difference(picked, stars := cycle.suggest(grid.token, picked)[0]):
        picked.append(min(missing))
    wrong = len(set(stars) - wanted)
    if wrong < len(wanted) - len(picked):
        return len(picked) + wrong, True
    return len(wanted), False


def completing(title: str, faces: datasets.Dataset) -> list[object]:
    each = helped = accepts = 0
    for seed in SEEDS:
        cycle, user = (
            in_memory(faces.features, Settings(seed=seed)),
            Simulation(faces, "passport", 0),
        )
        for number in range(1, GRIDS + 1):
            grid = cycle.scored(cycle.current())
            wanted = np.flatnonzero(user.pick(grid.items)).tolist()
            if number >= 6:
                count, accepted = clicks(cycle, grid, set(wanted))
                each, helped, accepts = each + len(wanted), helped + count, accepts + accepted
            cycle.submit(grid.token, wanted)
    return [title, each, f"{helped / each:.2f}", f"{(helped + accepts) / each:.2f}"]


def set_rules(faces: datasets.Dataset) -> list[list[object]]:
    people, rows = np.array(faces.groups), []
    for rule in ("the best three", "one of each person"):
        right = np.zeros((2, len(SEEDS), GRIDS))
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            liking = faces.features @ rng.normal(size=faces.features.shape[1])
            cycle = in_memory(faces.features, Settings(seed=seed), with_baseline=True)
            for turn in range(GRIDS):
                grid = cycle.scored(cycle.current())
                items, order = list(grid.items), rng.permutation(len(grid.items))
                kinds, first = np.unique(people[items][order], return_index=True)
                for side, prediction in enumerate((grid.prediction, grid.baseline)):
                    starred = sorted(people[list(prediction.predicted if prediction else ())])
                    right[side, seed, turn] = (
                        len(starred) == 3 if rule == "the best three" else starred == list(kinds)
                    )
                picks = np.argsort(liking[items])[-3:] if rule == "the best three" else order[first]
                cycle.submit(grid.token, picks.tolist())
        spans = right[0, :, 7:], right[0, :, 7:12], right[0, :, 12:], right[1, :, 7:]
        rows.append([rule, *(f"{span.mean():.0%}" for span in spans)])
    return rows


def idle_columns(count: int) -> list[object]:
    scores, false_claims = [], 0
    for seed in SEEDS:
        sets = list(np.random.default_rng(seed).normal(size=(140, 24, 1 + count)))
        picks = [np.flatnonzero(np.abs(items[:, 0]) < 0.5) for items in sets]
        model = Automatic().fit(sets[:40], picks[:40])
        false_claims += any(finding.kind != "items" for finding in model.findings(sets[:40]))
        linear = SVMOS(C=10, fit_intercept=True).fit(sets[:40], picks[:40])
        guesses = model.predict(sets[40:]), linear.predict(sets[40:]), [range(24)] * 100
        scores.append([100 * np.mean([*map(f1, picks[40:], guess)]) for guess in guesses])
    return [count, *np.mean(scores, axis=0).round(1), f"{false_claims} of {len(SEEDS)}"]


def idle() -> None:
    warnings.filterwarnings("ignore", "SVM_OS's weights are 0")  # as its score shows
    print_table(
        ["idle columns", "Automatic", "SVM_OS", "pick everything", "claims a set rule"],
        map(idle_columns, (4, 16, 32, 64)),
    )


def completion() -> None:
    print_table(
        ["faces", "clicking each", "with Shift+Enter", "counting Accept as a click"],
        [completing("CMU", cmu()), completing("drawn", datasets.load_faces())],
    )


def rules() -> None:
    header = ["rule", "grids 8 to 20", "8 to 12", "13 to 20", "SVM_OS, 8 to 20"]
    print_table(header, set_rules(cmu()))


def main() -> None:
    tables = {table.__name__: table for table in (incremental, memory, idle, completion, rules)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=tables, help="only this one")
    name = parser.parse_args().table
    for table in [tables[name]] if name else tables.values():
        table()


if __name__ == "__main__":
    main()
