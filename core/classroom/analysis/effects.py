"""What each attribute of an item, and its place in the grid, does to the odds of being picked."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from subsetlab.core.classroom.analysis.logit import SIGNIFICANCE, Fit, fit_logit
from subsetlab.core.errors import InputError, LimitError
from subsetlab.core.types import FloatArray

MAX_TERMS = 40
MIN_PEOPLE = 3
GRID = ["participant", "trial"]


class Term(NamedTuple):
    attribute: str
    level: str = ""  # of a category; a number has none
    reference: str = ""  # the level that it is compared with

    @property
    def name(self) -> str:
        return f"{self.attribute} {self.level}".strip()


LATER, CENTRAL = Term("position", "last", "first"), Term("position", "centre", "corner")


class Effects(NamedTuple):
    """Each table has a row for each term, in log odds for one unit of it."""

    attributes: pd.DataFrame
    position: pd.DataFrame
    people_differ: bool
    position_matters: bool  # if so, the attributes' effects are adjusted for it
    shared: float | None  # of the variance that the attributes explain, if people differ
    people: int
    grids: int
    notes: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        return pd.concat([self.attributes, self.position])


def item_terms(attributes: pd.DataFrame) -> dict[Term, pd.Series]:
    """Each term's value by item: a number, or 0/1 for a level but the commonest; NaN if unknown."""
    terms = {}
    for name, column in attributes.items():
        if pd.api.types.is_numeric_dtype(column):
            terms[Term(str(name))] = column.astype(float)
        elif column.notna().any():
            reference = column.mode()[0]
            for level in sorted(set(column.dropna()) - {reference}):
                terms[Term(str(name), level, reference)] = (
                    (column == level).astype(float).where(column.notna())
                )
    return terms


def estimate_effects(answers: pd.DataFrame, attributes: pd.DataFrame) -> Effects:
    """Effects in the main trials. ``attributes`` has a row for each item, and any columns."""
    answers = answers[answers["kind"] == "main"].reset_index(drop=True)
    attributes = attributes.reindex(answers["item"].unique())
    of_items = {
        term: answers["item"].map(values) for term, values in item_terms(attributes).items()
    }
    if len(of_items) > MAX_TERMS:
        raise LimitError(
            f"These attributes have {len(of_items)} effects between them, and the limit is "
            f"{MAX_TERMS}. Choose fewer."
        )
    terms = of_items | _position_terms(answers)
    names, values = list(terms), np.column_stack(list(terms.values()))

    # The likelihood of the other items of a grid is the same with or without these.
    described, notes = np.isfinite(values).all(axis=1), []
    if lacking := answers["item"][~described].nunique():
        notes.append(
            f"Items that lack an attribute were left out: {lacking:,} of {len(attributes):,}."
        )
    answers, values = answers[described].astype({"selected": bool}), values[described]
    informative = answers.groupby(GRID)["selected"].transform("nunique").to_numpy() == 2
    answers, values = answers[informative], values[informative]
    picked = answers["selected"].to_numpy()
    person, people = pd.factorize(answers["participant"])
    if len(people) < MIN_PEOPLE:
        raise InputError(
            f"Effects need {MIN_PEOPLE} people who picked some, but not all, of a grid. "
            + " ".join([f"So far there are {len(people)}.", *notes])
        )
    grid = answers.groupby(GRID).ngroup().to_numpy()
    values = values - pd.DataFrame(values).groupby(grid).transform("mean").to_numpy()
    kept = _independent_columns(values)
    if dropped := [term.name for at, term in enumerate(of_items) if at not in kept]:
        notes.append(
            "These never vary within a grid, or only along with others, so they have no effect of "
            f"their own: {', '.join(dropped)}."
        )

    def fit(columns: list[int]) -> tuple[pd.DataFrame, Fit]:
        scale, listed = values[:, columns].std(axis=0), [names[at] for at in columns]
        result = fit_logit(
            values[:, columns] / scale, picked, grid, person, _loadings(listed, scale)
        )
        return _table(listed, result, scale).set_axis(columns), result

    table, result = fit(kept)
    own, position = [at for at in kept if at < len(of_items)], table[table.index >= len(of_items)]
    position_matters = bool((position["p"] < SIGNIFICANCE).any())
    if own and len(position) and not position_matters:
        table, result = fit(own)
    people_differ = bool(result.covariance.any())
    shared = _shared(values[:, own], result) if own and people_differ else None
    return Effects(
        table.loc[own],
        position,
        people_differ,
        position_matters,
        shared,
        len(people),
        grid.max() + 1,
        tuple(notes),
    )


def in_readable_units(table: pd.DataFrame) -> pd.DataFrame:
    """A table of ``Effects`` with a column ``step``, and its log odds for one such step.

    A category's step is 1. A number's is the power of ten nearest twice its spread within a grid.
    """
    step = (10.0 ** np.log10(2 * table["within_grid_sd"]).round()).where(table["level"] == "", 1)
    scaled = {name: table[name] * step for name in ("effect", "low", "high", "between_people_sd")}
    return table.assign(step=step, **scaled)


def _position_terms(answers: pd.DataFrame) -> dict[Term, pd.Series]:
    def across(column: str) -> pd.Series:
        """From 0 to 1 over the grid."""
        last = answers.groupby(GRID)[column].transform("max")
        return ((answers[column] - 1) / (last - 1)).astype(float).where(last > 1, 0.5)

    terms = {LATER: across("position")}
    if {"row", "column"} <= set(answers) and answers[["row", "column"]].notna().all(axis=None):
        terms[CENTRAL] = 1 - np.hypot(across("row") - 0.5, across("column") - 0.5) * np.sqrt(2)
    return terms


def _independent_columns(values: FloatArray) -> list[int]:
    """Each column that is not a combination of those before it."""
    lengths = np.linalg.norm(values, axis=0)
    unit = values / np.where(lengths > 1e-10, lengths, np.inf)
    products = unit.T @ unit
    kept: list[int] = []
    for at in range(values.shape[1]):
        columns = [*kept, at]
        if np.linalg.eigvalsh(products[np.ix_(columns, columns)])[0] > 1e-8:
            kept = columns
    return kept


def _loadings(terms: list[Term], scale: FloatArray) -> FloatArray:
    """Z, of shape (terms, variances): a column for each term, and each category's reference."""
    columns = list(np.eye(len(terms)))
    for category in dict.fromkeys((term.attribute, term.reference) for term in terms):
        levels = np.array([(term.attribute, term.reference) == category for term in terms])
        if levels.sum() > 1:
            columns.append(levels * scale / scale[levels].mean())
    return np.column_stack(columns)


def _table(terms: list[Term], fit: Fit, scale: FloatArray) -> pd.DataFrame:
    return pd.DataFrame(terms).assign(
        effect=fit.mean / scale,
        se=fit.errors / scale,
        low=fit.low / scale,
        high=fit.high / scale,
        p=np.where(np.isfinite(fit.errors), fit.p_values, np.nan),
        between_people_sd=np.sqrt(fit.covariance.diagonal()) / scale,
        pooled_effect=fit.pooled / scale,
        within_grid_sd=scale,
        pooled_se=fit.pooled_errors / scale,
        direction=fit.directions.astype(int),
    )


def _shared(values: FloatArray, fit: Fit) -> float:
    """The variance of the mean utility within grids, over that of one person's."""
    width, unit = values.shape[1], values / values.std(axis=0)
    spread, mean = unit.T @ unit / len(unit), fit.mean[:width]
    common = mean @ spread @ mean
    return float(common / (common + (spread * fit.covariance[:width, :width]).sum() + 1e-12))
