"""What the answers say of the people: their checks, their consistency, and how far they agree."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from subsetlab.core.classroom.analysis.effects import GRID, MIN_PEOPLE
from subsetlab.core.metrics import set_accuracy
from subsetlab.core.types import FloatArray


class SharedTaste(NamedTuple):
    share: float  # of the taste that holds when an item is seen again; the rest is individual
    low: float
    high: float


def people_table(answers: pd.DataFrame) -> pd.DataFrame:
    """A row for each participant, in the order of the answers."""
    grids = answers.drop_duplicates(GRID)
    main, checks = grids[grids["kind"] == "main"], grids[grids["kind"] == "check"]
    failed = checks[~checks["check_passed"].astype(bool)]
    seconds = main["response_ms"].astype(float) / 1000
    repeats = _repeats(answers).groupby("participant")
    table = pd.DataFrame(index=pd.Index(grids["participant"].unique(), name="participant")).assign(
        trials=main.groupby("participant").size(),
        median_seconds=seconds.groupby(main["participant"]).median(),
        checks=checks.groupby("participant").size(),
        checks_failed=failed.groupby("participant").size(),
        repeats=repeats.size(),
        consistency=repeats["consistency"].mean().astype(float),
        chance=repeats["chance"].mean().astype(float),
        finished=grids.groupby("participant")["finished"].first().astype("boolean"),
    )
    counts = ["trials", "checks", "checks_failed", "repeats"]
    table[counts] = table[counts].fillna(0).astype(int)
    return table.reset_index()


def _repeats(answers: pd.DataFrame) -> pd.DataFrame:
    """A row for each repeat: its set accuracy against the first answer, and that of chance."""
    picked = answers[answers["selected"].astype(bool)]
    picks = picked.assign(item=pd.factorize(picked["item"])[0]).groupby(GRID)["item"].agg(list)
    answered = set(answers.drop_duplicates(GRID)[GRID].itertuples(index=False, name=None))
    repeated = answers[answers["kind"] == "repeat"].groupby([*GRID, "repeat_of"]).size()
    rows = []
    for (participant, trial, original), size in repeated.items():
        if (participant, original) in answered:
            first, second = (picks.get((participant, each), []) for each in (original, trial))
            chance = min(len(first), len(second)) / size if first or second else 1.0
            rows.append((participant, set_accuracy(first, second), chance))
    return pd.DataFrame(rows, columns=["participant", "consistency", "chance"])


def pick_rates(answers: pd.DataFrame) -> pd.DataFrame:
    """For each position, the mean over people of the share picked, its 95% interval, and chance."""
    main = answers[answers["kind"] == "main"].astype({"selected": float})
    main = main.assign(chance=main.groupby(GRID)["selected"].transform("mean"))
    each = main.groupby(["position", "participant"])[["selected", "chance"]].mean()
    means = each.groupby("position").mean()
    # Each person's own rate is taken off, since it says nothing of position.
    excess = (each["selected"] - each["chance"]).groupby("position")
    margin = (excess.sem() * stats.t.ppf(0.975, excess.size() - 1)).fillna(1)
    return means.assign(low=means["selected"] - margin, high=means["selected"] + margin).clip(0, 1)


def shared_taste(answers: pd.DataFrame) -> SharedTaste | None:
    """How alike two people's verdicts on an item are, over how alike one person's two are.

    None until items have been seen twice by one person, whose verdicts agree beyond chance.
    """
    shown = answers[answers["kind"].isin(["main", "repeat"])].astype({"selected": float})
    items = pd.util.hash_pandas_object(shown["item"], index=False)
    shown = shown.assign(
        verdict=shown["selected"] - shown.groupby(GRID)["selected"].transform("mean"),
        item_set=items.groupby([shown[key] for key in GRID]).transform("sum"),
    )
    # The other items sway the verdict, so pairs are all from equal grids or all from unequal.
    in_equal_grids = _pairs(shown, ["item", "item_set"])
    pairs = max(
        in_equal_grids,
        _pairs(shown, ["item"]) - in_equal_grids,
        key=lambda each: each[:, :, 1].sum(axis=0).min(),
    )
    # A pair of two people is counted once under each, and goes when either does.
    totals = np.concatenate([[pairs.sum(axis=0)], pairs.sum(axis=0) - pairs * [[1], [2]]])
    if len(pairs) < MIN_PEOPLE or (totals[:, :, 1] <= 0).any() or (totals[:, 0, 0] <= 0).any():
        return None
    covariances = totals[:, :, 0] / totals[:, :, 1]
    share, *without_each = covariances[:, 1] / covariances[:, 0]
    margin = np.sqrt((len(pairs) - 1) * np.var(without_each)) * stats.t.ppf(0.975, len(pairs) - 1)
    return SharedTaste(*np.clip([share, share - margin, share + margin], 0, 1).tolist())


def _pairs(shown: pd.DataFrame, same: list[str]) -> FloatArray:
    """Shape (people, 2, 2): [with themselves, with others] by [Σ products of verdicts, pairs]."""
    own, everyone = (shown.groupby(keys)["verdict"] for keys in ([*same, "participant"], same))
    verdict, own_sum, own_count = shown["verdict"], own.transform("sum"), own.transform("size")
    columns = [
        verdict * (own_sum - verdict),
        own_count - 1,
        verdict * (everyone.transform("sum") - own_sum),
        everyone.transform("size") - own_count,
    ]
    sums = pd.concat(columns, axis=1, ignore_index=True).groupby(shown["participant"]).sum()
    return sums.to_numpy(dtype=float).reshape(-1, 2, 2)
