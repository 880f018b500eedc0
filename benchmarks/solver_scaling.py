"""The solver on hard values of C, on more examples, and on larger ground sets."""

import tracemalloc
from functools import partial

import numpy as np
from common import print_table
from solver_data import examples, features, timed, warm_up

from subsetlab import SVMOS
from subsetlab.core.datasets.cmu_names import CREDIT
from subsetlab.core.learners.oracle import most_violated_by_table
from subsetlab.core.learners.subset_problem import SubsetProblem
from subsetlab.core.types import as_arrays


def sweep(task: str) -> list[object]:
    """The paper's eleven values of C on pixels in 0 to 255, each started from the last."""
    ground_sets, subsets = as_arrays(features("pixels"), examples(task))
    model, gaps, total = SVMOS(), [], 0.0
    for C in 10.0 ** np.arange(-6, 5):
        total += timed(partial(model.set_params(C=C).partial_fit, ground_sets, subsets))[0]
        gaps.append(model.gap_)
        ground_sets, subsets = [], []
    return [task, 11, sum(gap <= model.tol for gap in gaps), f"{max(gaps):.5f}", f"{total:.2f}"]


def cost(ground_sets: list, subsets: list, C: float) -> tuple[float, float, SVMOS]:
    """Seconds, and peak megabytes beyond the input."""
    fit = partial(SVMOS(C, tol=1e-2).fit, ground_sets, subsets)
    seconds, model = timed(fit, repeats=3)
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6, model


def more_examples() -> list[list[object]]:
    ground_sets, subsets = as_arrays(features("pixels") / 255, examples("task5", 2000))
    rows = []
    for C in (1e-3, 0.1, 1.0):
        seconds, memory, _ = cost(ground_sets[:200], subsets[:200], C)
        more_seconds, more_memory, _ = cost(ground_sets, subsets, C)
        ratio = more_seconds / seconds
        times = f"{seconds:.2f} → {more_seconds:.2f}"
        sizes = f"{memory:.0f} → {more_memory:.0f}"
        rows.append([f"{C:g}", times, f"{ratio:.1f}×", sizes])
    return rows


def distinct_items(n_sets: int, set_size: int, width: int) -> list[object]:
    """No item is shown twice, and a linear rule picks with noise."""
    rng = np.random.default_rng(0)
    items = rng.normal(size=(n_sets, set_size, width)) / np.sqrt(1 + np.arange(width))
    scores = items @ rng.normal(size=width)
    masks = scores / scores.std() + 0.3 * rng.normal(size=scores.shape) > 0
    seconds, memory, model = cost(list(items), list(masks), C=1.0)
    return [n_sets, set_size, width, f"{seconds:.3f}", f"{memory:.0f}", model.converged_]


def oracle_microseconds(size: int) -> list[object]:
    rng = np.random.default_rng(0)
    scores, mask = rng.normal(size=size) / size, np.arange(size) % 4 == 0
    problem = SubsetProblem(scores[:, None], [np.arange(size)], [mask])
    fast = timed(partial(problem.slacks, np.ones(1)), repeats=51)[0]
    table = timed(partial(most_violated_by_table, scores, mask), repeats=3)[0]
    return [size, f"{fast * 1e6:,.0f}", f"{table * 1e6:,.0f}"]


def main() -> None:
    warm_up()
    print_table(
        ["eleven C, pixels in 0 to 255", "fits", "converged", "largest gap", "seconds in all"],
        [sweep(f"task{number}") for number in range(1, 6)],
    )
    print_table(["C", "seconds, 200 → 2,000 sets", "ratio", "peak MB"], more_examples())
    shapes = [(200, 100, 4), (2000, 100, 4), (200, 100, 960), (100, 240, 50), (100, 2400, 50)]
    print_table(
        ["sets of distinct items", "set size", "features", "seconds", "peak MB", "converged"],
        [distinct_items(*shape) for shape in shapes],
    )
    print_table(
        ["set size", "oracle, µs", "the paper's table, µs"],
        [oracle_microseconds(size) for size in (100, 1000, 10_000)],
    )
    print(CREDIT)


if __name__ == "__main__":
    main()
