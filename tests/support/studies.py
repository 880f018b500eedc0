"""Simulated studies whose effects are known."""

from itertools import combinations

import numpy as np
import pandas as pd

# In log odds: for one unit of price, and for two colours against grey.
EFFECTS = np.array([-0.5, 1.0, 0.0])


def simulated_study(
    seed, people=30, trials=12, size=6, picks=1, spread=0.0, correlation=0.0, later=0.0, repeats=0
):
    """Answers and attributes. ``picks`` is a number, or None for as many as each person likes."""
    rng = np.random.default_rng(seed)
    colours = np.resize(["grey", "grey", "blue", "red"], 60)
    attributes = pd.DataFrame({"price": rng.normal(5, 1, 60), "colour": colours}).rename(
        "{:03}".format
    )
    terms = np.column_stack([attributes["price"] - 5, colours == "blue", colours == "red"])
    own, common = rng.normal(size=(people, 3)), rng.normal(size=(people, 1))
    tastes = EFFECTS + spread * (np.sqrt(1 - correlation) * own + np.sqrt(correlation) * common)
    shown = rng.random((people, trials, 60)).argsort()[..., :size]
    shown = np.concatenate([shown, rng.permuted(shown[:, :repeats], axis=2)], axis=1)
    utility = np.einsum("ptsd,pd->pts", terms[shown], tastes) + later * np.linspace(0, 1, size)
    if picks is None:
        selected = rng.logistic(size=shown.shape) < utility + rng.normal(-1, 0.7, (people, 1, 1))
    else:  # each subset of that size, in proportion to exp(its total utility)
        subsets = np.array(
            [np.isin(range(size), each) for each in combinations(range(size), picks)]
        )
        totals = utility @ subsets.T
        selected = subsets[(totals + rng.gumbel(size=totals.shape)).argmax(axis=2)]
    person, trial, position = np.indices(shown.shape).reshape(3, -1)
    answers = pd.DataFrame(
        {
            "participant": np.char.add("p", person.astype(str)),
            "trial": trial + 1,
            "kind": np.where(trial < trials, "main", "repeat"),
            "position": position + 1,
            "item": attributes.index[shown.ravel()],
            "selected": selected.ravel(),
            "repeat_of": pd.Series(trial + 1 - trials, dtype="Int64").where(trial >= trials),
            "check_passed": pd.Series(pd.NA, range(len(trial)), "boolean"),
            "finished": True,
            "response_ms": 1500 + 100 * person,
        }
    )
    answers.attrs["mean_taste"] = tastes.mean(axis=0).tolist()  # of the people drawn
    return answers, attributes
