"""Finding every match among the grocery photographs, and what the labels are worth.

python benchmarks/finding.py [find] [probabilities] [audit] [classes] [scale]
"""

import argparse
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np
from common import print_table, real_data
from sklearn.linear_model import LogisticRegression

from subsetlab.core.cycle.record import OFF, Answer, ShownGrid
from subsetlab.core.cycle.simulation import Simulation
from subsetlab.core.cycle.training import Features
from subsetlab.core.datasets.dataset import Dataset
from subsetlab.core.labelling import reviewing
from subsetlab.core.labelling.label_export import label_table
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.core.labelling.labels import classify, label_collection
from subsetlab.core.labelling.project import Project
from subsetlab.core.projects.database import Database
from subsetlab.core.projects.journal import Journal

SIZE, MOST_GRIDS = 24, 61
SEARCHES = ("a whole class", "26 photos", "a whole class, 5% wrong", "two unlike classes")


class Grocery:
    def __init__(self, folder: Path, kind: str) -> None:
        self.project = Project(folder)
        self.project.journal.store(features=kind)
        self.project.add_images(real_data("grocery.tar.gz"))
        self.project.start()
        self.collection = self.project.collection
        self.collection.wait()
        self.features = self.collection.usable_features(kind, [])
        folders = [item.name.split("/")[-3:-1] for item in self.collection.items]
        self.groups, names = np.transpose(folders)
        self.classes = np.unique(names, return_inverse=True)[1]

    def labeller(self, wanted: int, seed: int, **settings: object) -> Labeller:
        """The app's cycle on a journal in memory, which knows one photo of the class."""
        journal, rng = Journal(Database()), np.random.default_rng([seed, wanted])
        journal.store(features=self.features.kind, sampler="likeliest", seed=seed, **settings)
        first = int(rng.choice(np.flatnonzero(self.classes == wanted)))
        journal.add([(ShownGrid((first,), "imported"), Answer(frozenset([first])))])
        return Labeller(self.collection, journal, worker=None, with_baseline=False)

    def user(self, wanted: int) -> Callable:
        return lambda items: np.flatnonzero(self.classes[list(items)] == wanted)


def logistic(items: np.ndarray, seen: list[int], said: np.ndarray) -> np.ndarray:
    """A script's scores: likeness to the picks until something is passed over."""
    if said.all():
        return items @ items[seen].mean(axis=0)
    model = LogisticRegression(class_weight="balanced", max_iter=500).fit(items[seen], said)
    return model.decision_function(items)


def logistic_loop(items: np.ndarray, said: np.ndarray, first: int) -> Iterator[list[int]]:
    seen = [first]
    while True:
        scores = logistic(items, seen, said[seen])
        scores[seen] = -np.inf
        seen += np.argsort(-scores)[:SIZE].tolist()
        yield seen


def scaled(features: Features) -> np.ndarray:
    """Centred, with a mean variance of 1 in each kind of features."""
    parts = np.split(features.matrix, np.cumsum(features.groups or [])[:-1].astype(int), axis=1)
    return np.hstack(
        [(part - part.mean(axis=0)) / part.var(axis=0).mean() ** 0.5 for part in parts]
    )


def search(grocery: Grocery, standard: np.ndarray, name: str, wanted: int, seed: int) -> list[int]:
    """Grids until 95% of the matches have been shown: app, loop, random order, least possible."""
    rng, classes = np.random.default_rng([seed, wanted]), grocery.classes
    rows = np.arange(len(classes))
    if name == "26 photos":
        rows = np.delete(rows, rng.permutation(np.flatnonzero(classes == wanted))[26:])
    classes = classes[rows]
    first = int(rng.choice(np.flatnonzero(classes == wanted)))
    matches = classes == wanted
    if name == "two unlike classes":  # from two of fruit, vegetables and packages
        matches |= classes == rng.choice(classes[grocery.groups != grocery.groups[first]])
    said = matches ^ (rng.random(len(rows)) < 0.05 * name.endswith("wrong"))
    said[first] = True
    attributes = [{"said": each} for each in said]
    data = Dataset(grocery.features.matrix[rows], attributes, kind=grocery.features.kind)
    simulation = Simulation(data, lambda grid: grid.said.to_numpy(), seed, hold_out=False)
    models = simulation.run("automatic", range(1, MOST_GRIDS + 1), 0, "likeliest", [first])
    app = ([row for each in model.examples.values() for row in each.shown] for model in models)
    orders = rng.permutation(len(rows)), np.argsort(~matches, kind="stable")
    fixed = [in_order(order, first) for order in orders]
    return [
        next(at for at, seen in enumerate(way, 1) if matches[seen].sum() >= 0.95 * matches.sum())
        for way in (app, logistic_loop(standard[rows], said, first), *fixed)
    ]


def in_order(order: np.ndarray, first: int) -> Iterator[list[int]]:
    rest = order[order != first]
    return ([first, *rest[: SIZE * count]] for count in range(1, MOST_GRIDS + 1))


def find(grocery: Grocery, seeds: range) -> None:
    standard, rows = scaled(grocery.features), []
    for name in SEARCHES:
        grids = np.array(
            [[search(grocery, standard, name, c, s) for s in seeds] for c in range(12)]
        )
        by_class, lead = grids.mean(axis=1), grids[..., 0] - grids[..., 1]
        slower = f"{(by_class[:, 0] > by_class[:, 1]).sum()} of 12", f"{(lead > 0).mean():.0%}"
        means = (f"{mean:.2f}" for mean in by_class.mean(axis=0))
        rows.append([name, *means, *slower, f"{(lead < 0).mean():.0%}"])
    ways = ["app", "logistic loop", "random order", "least possible"]
    print_table(["grids to 95%", *ways, "classes slower", "runs slower", "runs quicker"], rows)


def calibration_error(probabilities: np.ndarray, truth: np.ndarray) -> float:
    bins = np.minimum(probabilities * 10, 9).astype(int)
    return np.abs(np.bincount(bins, probabilities - truth)).sum() / len(truth)


def probabilities(grocery: Grocery, seeds: range) -> None:
    standard, results = scaled(grocery.features), {1: [], 3: [], 5: [], 8: []}
    for wanted, seed in ((c, s) for c in range(12) for s in seeds):
        labeller, truth = grocery.labeller(wanted, seed), grocery.classes == wanted
        for number in range(1, max(results) + 1):
            labeller.answer_as(grocery.user(wanted))
            if number not in results:
                continue
            labels = label_collection(labeller)
            rest, seen = labels.by_model, np.flatnonzero(labels.by_person).tolist()
            plain = 1 / (1 + np.exp(-logistic(standard, seen, truth[seen]).clip(-30, 30)))
            left, (middle, low, high) = truth[rest].sum(), labels.remaining
            errors = [calibration_error(p[rest], truth[rest]) for p in (labels.probability, plain)]
            wrong = (labels.label != truth).sum()
            results[number].append([*errors, left, middle, high - low, low <= left <= high, wrong])
    header = ["grids", "calibration error", "plain logistic", "left", "estimate", "range's width"]
    print_table(
        [*header, "range holds", "wrong labels", "worst calibration error"],
        (
            [grids, *(f"{x:.3g}" for x in [*np.mean(runs, axis=0), np.max(runs, axis=0)[0]])]
            for grids, runs in results.items()
        ),
    )


def audit(grocery: Grocery, seeds: range) -> None:
    """Searches are stopped early, so that the model's labels hold mistakes."""
    runs = []
    for wanted in range(12):
        labeller, truth = grocery.labeller(wanted, seeds[0]), grocery.classes == wanted
        for _ in range(3):
            labeller.answer_as(grocery.user(wanted))
        labeller.change_settings(learner=OFF)
        labels = label_collection(labeller)
        for run in range(42):
            reviewing.start_audit(labeller, ("accuracy", "recall")[run % 2], 95)
            while (done := labeller.audit()).running:
                labeller.answer_as(grocery.user(wanted))
            final, claim = labels.label.copy(), done.claim()
            final[done.plan.sample] = truth[done.plan.sample]
            holds = (final == truth).mean() >= claim.accuracy and final[
                truth
            ].mean() >= claim.recall
            runs.append([not holds, len(done.grids), (final != truth).sum(), claim.most_wrong])
            labeller.journal.delete(*(grid.id for grid in done.grids))
            reviewing.stop_audit(labeller)  # or the same sample would be shown again
    means = [f"{mean:.3g}" for mean in np.mean(runs, axis=0)]
    print_table(["audits", "claim wrong", "grids", "wrong labels", "bound"], [[len(runs), *means]])


def classes(grocery: Grocery, seeds: range) -> None:
    """For each class, a first photo and one grid; then pages of the sure ones, class by class.

    A grid costs its Submit, and the fewest clicks by hand, from All, or from its ticks or stars.
    """
    runs = []
    for seed in seeds:
        labellers, clicks = [grocery.labeller(wanted, seed) for wanted in range(12)], 12
        for wanted, labeller in enumerate(labellers):
            grid = labeller.answer_as(grocery.user(wanted))
            changes = len(grid.items) - len(grid.picked), len(grid.picked ^ grid.predicted)
            clicks += 1 + min(len(grid.picked), 1 + min(changes))
        found, errors, within = classify(labellers, exhaustive=True), [], 0.0
        for wanted in list(range(12)) * 6:
            right = found.label == grocery.classes
            errors.append(calibration_error(found.probability, right))
            within = right.mean() if clicks <= len(right) / 10 else within
            if right.mean() >= 0.99:
                break
            page = reviewing.sure_matches(labellers[wanted], found.each[wanted])
            if page.items:
                kept = grocery.user(wanted)(page.items).tolist()
                reviewing.submit(labellers[wanted], page, page.token, kept)
                clicks += 1 + len(page.items) - len(kept)
                found = classify(labellers, exhaustive=True)
        runs.append([clicks, right.mean(), within, errors[0], errors[-1]])
    print_table(
        ["clicks", "right", "right at a tenth", "calibration error at first", "at last"],
        [[f"{mean:.3f}" for mean in np.mean(runs, axis=0)]],
    )


def large_project(folder: Path, grocery: Grocery, count: int) -> tuple[Project, np.ndarray]:
    """Noisy copies of the photographs' features, with a catalogue but no files."""
    rng, real = np.random.default_rng(0), grocery.features
    rows = rng.integers(len(real.matrix), size=count)
    matrix = real.matrix[rows]
    for part in np.array_split(matrix, 100):
        part += rng.standard_normal(part.shape, np.float32) * real.matrix.std(axis=0) * 0.3
    with closing(Project(folder)) as empty, empty.database.transaction() as connection:
        connection.execute(
            "INSERT INTO sources VALUES (1, 'Copies', 'disk', ?, 'photos', '', 1)", [bytes(folder)]
        )
        named = [(at, f"{at}.jpg") for at in range(count)]
        connection.executemany("INSERT INTO items VALUES (?1, ?2, ?2, NULL, '{}', 0, 1, 1)", named)
        connection.executemany(
            "INSERT INTO files VALUES (1, CAST(?2 AS BLOB), ?2, 1, 1, ?1, NULL)", named
        )
    project = Project(folder)
    project.journal.store(features=real.kind, sampler="likeliest")
    project.collection.features._features[real.kind] = Features.complete(matrix, real.kind)
    return project, grocery.classes[rows] == 0


def scale(grocery: Grocery, seeds: range) -> None:
    """On disk and with the worker processes, as in the app. The two sizes take turns."""
    with tempfile.TemporaryDirectory() as scratch:
        sizes = (1000, 100_000)
        projects = [large_project(Path(scratch) / str(n), grocery, n) for n in sizes]
        waits, rows = ([], []), []
        for _ in range(12):
            for (project, truth), times in zip(projects, waits, strict=True):
                labeller = project.labeller
                grid = labeller.scored(labeller.current())
                labeller.catch_up()
                start = time.perf_counter()
                labeller.submit(grid.token, np.flatnonzero(truth[list(grid.items)]).tolist())
                labeller.current(score=False)
                times.append(time.perf_counter() - start)
                labeller.catch_up()
        for size, (project, _), times in zip(sizes, projects, waits, strict=True):
            start = time.process_time()
            table = label_table({"": project})
            estimated = time.process_time()
            table.csv()
            seconds = [median(times[2:]), estimated - start, time.process_time() - estimated]
            project.journal.delete(project.journal.answered()[-1].id)
            tracemalloc.start()
            label_table({"": project}).csv()
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            rows.append([f"{size:,}", *(f"{each:.3f}" for each in seconds), f"{peak:.0f}"])
            project.close()
    print_table(["images", "next grid, s", "estimate, CPU s", "table, CPU s", "extra MB"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (find, probabilities, audit, classes, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--features", default="auto")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0, help="tuning uses 100 and up")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        grocery = Grocery(Path(scratch), options.features)
        print(f"{grocery.features.kind}, {options.seeds} seeds\n")
        for name in options.parts:
            parts[name](grocery, range(options.first_seed, options.first_seed + options.seeds))
        grocery.project.close()


if __name__ == "__main__":
    main()
