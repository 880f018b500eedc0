"""Automatic at the app's own cycle: completing a set, sizes, one of each, and idle columns."""

import warnings

import numpy as np
from common import print_table, real_data

from subsetlab import SVMOS, Automatic, datasets, f1
from subsetlab.core.cycle.loop import Cycle, in_memory
from subsetlab.core.cycle.record import Grid, Settings
from subsetlab.core.cycle.simulation import Simulation

SEEDS, GRIDS = range(5), 20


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
            grid = cycle.current()
            wanted = np.flatnonzero(user.pick(grid.deal.items)).tolist()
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
            cycle = in_memory(faces.features, Settings(seed=seed), with_svmos=True)
            for turn in range(GRIDS):
                grid = cycle.current()
                items, order = list(grid.deal.items), rng.permutation(len(grid.deal.items))
                kinds, first = np.unique(people[items][order], return_index=True)
                for side, stars in enumerate((grid.deal.predicted, grid.deal.svmos_predicted)):
                    starred = sorted(people[list(stars or ())])
                    right[side, seed, turn] = (
                        len(starred) == 3 if rule == "the best three" else starred == list(kinds)
                    )
                picks = np.argsort(liking[items])[-3:] if rule == "the best three" else order[first]
                cycle.submit(grid.token, picks.tolist())
        spans = right[0, :, 7:], right[0, :, 7:12], right[0, :, 12:], right[1, :, 7:]
        rows.append([rule, *(f"{span.mean():.0%}" for span in spans)])
    return rows


def idle_columns(idle: int) -> list[object]:
    scores, false_claims = [], 0
    for seed in SEEDS:
        sets = list(np.random.default_rng(seed).normal(size=(140, 24, 1 + idle)))
        picks = [np.flatnonzero(np.abs(items[:, 0]) < 0.5) for items in sets]
        model = Automatic().fit(sets[:40], picks[:40])
        false_claims += any(finding.kind != "items" for finding in model.findings(sets[:40]))
        linear = SVMOS(C=10, fit_intercept=True).fit(sets[:40], picks[:40])
        guesses = model.predict(sets[40:]), linear.predict(sets[40:]), [range(24)] * 100
        scores.append([100 * np.mean([*map(f1, picks[40:], guess)]) for guess in guesses])
    return [idle, *np.mean(scores, axis=0).round(1), f"{false_claims} of {len(SEEDS)}"]


def main() -> None:
    warnings.filterwarnings("ignore", "SVM_OS's weights are 0")  # as its score shows
    print_table(
        ["idle columns", "Automatic", "SVM_OS", "pick everything", "claims a set rule"],
        map(idle_columns, (4, 16, 32, 64)),
    )
    cmu = datasets.load_cmu_faces(real_data("cmu-faces.tar.gz"))
    print_table(
        ["faces", "clicking each", "with Shift+Enter", "counting Accept as a click"],
        [completing("CMU", cmu), completing("drawn", datasets.load_faces())],
    )
    print_table(["rule", "grids 8 to 20", "8 to 12", "13 to 20", "SVM_OS, 8 to 20"], set_rules(cmu))


if __name__ == "__main__":
    main()
