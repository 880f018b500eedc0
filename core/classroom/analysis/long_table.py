"""The answers in the long form that R's mlogit and Python's xlogit read, and the codebook."""

import re

import pandas as pd

from subsetlab.core.classroom.analysis.effects import GRID, Term, item_terms

# For each file, what its columns mean.
_MEANINGS = {
    "long": {
        "participant": "the participant's id, as text",
        "trial": "the grid's number for this participant, from 1, in the order seen",
        "id": "the participant's number, from 1: the panel, and the cluster for standard errors",
        "chid": "the choice, from 1. Each pick of a main trial is one choice",
        "alt": "the alternative, from 1: the pick and the items left unpicked, in reading order",
        "choice": "1 on the one row that is this choice's pick",
        "available": "0 on rows that only pad a choice to the common length: leave those out",
        "position": "the tile's position, from 1, in reading order",
        "item": "the image's name",
    },
    "answers": {
        "participant": "the participant's id, as text",
        "trial": "the grid's number for this participant, from 1, in the order seen",
        "kind": "main, practice, repeat or check",
        "position": "the tile's position, from 1, in reading order",
        "row": "the tile's row on that person's screen, from 1; empty if unknown",
        "column": "its column, likewise",
        "item": "the image's name",
        "selected": "1 if picked",
        "repeat_of": "in a repeat, the trial that it repeats",
        "check_passed": "in a check, 1 if it was passed",
        "clicks_ms": "when this tile was picked or unpicked: ms since the grid appeared, spaced",
        "response_ms": "from the grid appearing to Submit",
        "shown_at": "when the server first sent the grid (ISO 8601, UTC)",
        "answered_at": "when it stored the answer",
        "predictions_shown": "1 if the model's stars were sent to the screen",
        "predicted": "the verdict of the model of the earlier grids; empty without one",
        "score": "the score behind that verdict",
        "finished": "1 if the participant reached the end of the study; empty in a class round",
        "sampler": "how the grid's images were drawn: always random",
        "seed": "the seed of the grids",
        "accepted": "1 if this tile was picked by accepting the model's suggestions",
        "rule": "the rule given to this student, if any",
        "model": "the learner behind predicted and score; empty without one",
    },
    "people": {
        "participant": "the participant's id, as text",
        "trials": "main trials answered",
        "median_seconds": "the median time of a main trial",
        "checks": "attention checks answered",
        "checks_failed": "how many of them were failed",
        "repeats": "repeated grids answered",
        "consistency": "picks made both times, over the larger number of picks; mean of repeats",
        "chance": "the consistency of random picks of the same sizes",
        "finished": "1 if they reached the end of the study; empty in a class round",
        "analysed": "1 if their answers are in long.csv and effects.csv",
    },
    "effects": {
        "attribute": "the attribute, or position",
        "level": "the level of a category; empty for a number, whose effect is for one unit",
        "reference": "the level that it is compared with",
        "effect": "the mean over people of the change in log odds of being picked",
        "se": "its standard error, by jackknife over people; inf if it decides every choice",
        "low": "the lower end of the 95% interval",
        "high": "the upper end",
        "p": "two-sided, against no effect; not corrected for the number of effects",
        "between_people_sd": "how much the effect differs between people; 0 if none was found to",
        "pooled_effect": "the ordinary conditional logit, which treats everyone as one person",
        "within_grid_sd": "how much the term itself varies within a grid",
        "pooled_se": "the standard error of pooled_effect, by jackknife over people",
        "direction": "1 if it is picked more, -1 if less, 0 if that cannot be told",
    },
}


def long_table(answers: pd.DataFrame, attributes: pd.DataFrame) -> pd.DataFrame:
    """A row for each alternative of each choice in the main trials, padded to one length.

    Both tools want one pick in each choice, and xlogit the same alternatives in all of them.
    So each pick is a choice against the items left unpicked. Under the model of ``logit`` that is
    its exact distribution given the other picks, so the coefficients are the same.
    """
    main = answers[answers["kind"] == "main"]
    terms = _term_columns(answers, attributes)
    values = pd.DataFrame(
        {name: main["item"].map(each) for name, (_, each) in terms.items()}, main.index
    )
    tiles = main[[*GRID, "position", "item"]].join(values).dropna().sort_values([*GRID, "position"])
    selected = main["selected"].astype(bool)[tiles.index]
    rivals = tiles[~selected]
    picks = tiles[selected].merge(rivals[GRID].drop_duplicates())
    picks = picks.assign(id=pd.factorize(picks["participant"])[0] + 1, chid=picks.index + 1)
    choices = picks[[*GRID, "id", "chid"]]
    offered = pd.concat([picks.assign(choice=1), choices.merge(rivals).assign(choice=0)])
    offered = offered.sort_values(["chid", "position"], ignore_index=True)
    offered = offered.assign(alt=offered.groupby("chid").cumcount() + 1, available=1)
    alternatives = pd.DataFrame({"alt": range(1, max(offered["alt"], default=0) + 1)})
    table = choices.merge(alternatives, "cross").merge(offered, "left")
    whole = ["choice", "available", "position"]
    table[whole] = table[whole].fillna(0).astype(int)
    # Padding is an average alternative, so that forgetting to leave it out does little harm.
    table = table.fillna(table.groupby("chid")[list(terms)].transform("mean"))
    return table[[*_MEANINGS["long"], *terms]]


def codebook(answers: pd.DataFrame, attributes: pd.DataFrame) -> pd.DataFrame:
    """A row for each column of each file, with its meaning."""
    meanings = _MEANINGS | {"answers": {name: _MEANINGS["answers"][name] for name in answers}}
    meanings["long"] = meanings["long"] | {
        name: f"1 if the item's {term.attribute} is {term.level}; the reference is {term.reference}"
        if term.level
        else f"the item's {term.attribute}"
        for name, (term, _) in _term_columns(answers, attributes).items()
    }
    rows = [(file, *entry) for file, columns in meanings.items() for entry in columns.items()]
    return pd.DataFrame(rows, columns=["file", "column", "meaning"])


def _term_columns(
    answers: pd.DataFrame, attributes: pd.DataFrame
) -> dict[str, tuple[Term, pd.Series]]:
    """The terms of ``estimate_effects``, under names that can stand in an R formula."""
    shown = attributes.reindex(answers["item"][answers["kind"] == "main"].unique())
    columns: dict[str, tuple[Term, pd.Series]] = {}
    for term, values in item_terms(shown).items():
        name = re.sub(r"[\W_]+", "_", term.name).strip("_")
        while not name[:1].isalpha() or name in {*columns, *_MEANINGS["long"]}:
            name = f"item_{name}"
        columns[name] = term, values
    return columns
