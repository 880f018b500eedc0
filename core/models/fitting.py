"""Train a model on a table of features and a table of choices."""

import io
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from subsetlab.core.errors import InputError, LimitError
from subsetlab.core.learners.learner_files import load_learner_files
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.learners.registry import DEFAULT, LEARNERS, find_learner, train
from subsetlab.core.metrics import f1
from subsetlab.core.models.model_file import TABLE, save_model
from subsetlab.core.tables.choice_table import CHOICE_LAYOUTS, Trial, Trials, read_choices
from subsetlab.core.tables.feature_table import FeatureTable, read_features
from subsetlab.core.tables.table import (
    DEFAULTS,
    ReadOptions,
    Source,
    Table,
    clean_text,
    is_among,
    load_table,
    quote,
    source_name,
)
from subsetlab.core.types import Example, FloatArray, Progress, no_progress, rows_shown, stage
from subsetlab.core.wording import counted, listed
from subsetlab.core.workers import run_in_subprocess


@dataclass(frozen=True)
class Fitted:
    """A trained model, what it was trained on, and what to tell the user."""

    model: bytes  # the model file
    predictor: Predictor
    trials: list[Trial]
    summary: str
    notes: tuple[str, ...]


class ModelReport(NamedTuple):
    """The part of ``Fitted`` that another process sends back."""

    model: bytes
    summary: str
    notes: tuple[str, ...]


def fit_tables(
    features: Source,
    choices: Source,
    *,
    learner: str = DEFAULT,
    C: float | None = None,
    participant: str | None = None,
    keep_participants: bool = False,
    options: ReadOptions = DEFAULTS,
    progress: Progress = no_progress,
) -> Fitted:
    """A model of the choices, with no one's id or own taste unless ``keep_participants``."""
    entry = find_learner(learner)
    progress(0.0, f"Reading {source_name(features)}")
    table, choice_table = _read(features, choices, options, stage(progress, 0, 0.3))
    _require_named_columns(options, [*table.header, *choice_table.header])
    trials = choice_table.trials
    if participant is not None:
        trials = _trials_of(clean_text(participant), trials, source_name(choices))
    examples = [trial.example for trial in trials]
    _require_something_to_learn(table, examples, source_name(choices))
    progress(0.3, f"Training {entry.title}")
    training = stage(progress, 0.3, 0.9)
    people = len({example.person for example in examples})
    # A learner that cannot forget people afterwards is never told who they are.
    forgets = entry.people and hasattr(entry.build(), "without_people")
    tells_apart = entry.people and people > 1 and (keep_participants or forgets)
    if not tells_apart:
        examples = [replace(example, person="") for example in examples]
    predictor = train(learner, table.values, examples, C, mixed_units=True, progress=training)
    if tells_apart and not keep_participants:
        predictor = replace(predictor, model=predictor.model.without_people(), warm_start=None)
    summary = _summary(predictor, table.values, examples, stage(progress, 0.9, 1))

    grid_size = statistics.median_low(len(example.shown) for example in examples)
    model = io.BytesIO()
    save_model(model, predictor, features=TABLE, columns=table.columns, grid_size=grid_size)
    notes = [*table.notes, *choice_table.notes, predictor.warning]
    if C is not None and not entry.takes_C:
        notes.append(f"{entry.title} has no C, so it was ignored.")
    if tells_apart and keep_participants:
        notes.append(
            f"The model holds the ids of {people:,} participants and each one's own taste, from "
            "which their picks can be worked out. Share it only as you would share the choices."
        )
    elif tells_apart:
        label = options.labels.get("keep_participants")
        notes.append(
            f"The model holds what {people:,} participants share, without their ids or own tastes."
            + (f" To predict each by their own taste, use {label}." if label else "")
        )
    elif people > 1:
        notes.append(f"The choices of {people:,} participants were pooled into one model.")
    notes = list(dict.fromkeys(filter(None, notes)))  # one file may be read as both tables
    return Fitted(model.getvalue(), predictor, trials, summary, tuple(notes))


def fit_uploads(
    features: Source, choices: Source, learner: str, progress: Progress, **settings: Any
) -> ModelReport:
    """``fit_tables`` in a process of its own, since only that can be stopped in mid-training."""
    settings |= {"features": features, "choices": choices, "learner": learner}
    built_in = str(find_learner(learner).estimator).startswith("subsetlab.")
    if not built_in and learner not in load_learner_files():
        # Registered while the app runs, so another process would not know it.
        return _report(progress=progress, **settings)
    return run_in_subprocess(_report, progress, **settings)


def _report(**settings: Any) -> ModelReport:
    load_learner_files()
    fitted = fit_tables(**settings)
    return ModelReport(fitted.model, fitted.summary, fitted.notes)


def _require_named_columns(options: ReadOptions, header: list[str]) -> None:
    """Refuse an option that names a column which no table has: it would do nothing."""
    for name in (*options.column.values(), *options.keep, *options.ignore):
        if not is_among(clean_text(name), header):
            known = listed([*map(quote, dict.fromkeys(header))], 20)
            raise InputError(f"No table has a column called {quote(name)}. They have {known}.")


def require_separate_output(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of the inputs, by any name or link."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give the output a file name.")
    if out.is_file():
        for path in inputs:
            if path.exists() and out.samefile(path):
                raise InputError(f"The output would overwrite {path}. Give it another name.")


def _read(
    features: Source, choices: Source, options: ReadOptions, progress: Progress
) -> tuple[FeatureTable, Trials]:
    features, choices = load_table(features), load_table(choices)  # so that a refusal is quick
    try:
        table = read_features(features, None, options, progress)
        progress(1.0, f"Reading {source_name(choices)}")
        return table, read_choices(choices, table.items, options)
    except InputError as error:
        if isinstance(error, LimitError) or features == choices:
            raise
        if _holds_choices(choices, options) or not _holds_choices(features, options):
            raise
        raise InputError(
            f"The two files seem to be swapped: {source_name(features)} was given as the "
            f"features but holds choices, and {source_name(choices)} holds none."
        ) from error


def _holds_choices(source: Source, options: ReadOptions) -> bool:
    try:
        Table(source, *CHOICE_LAYOUTS, options=options)
    except InputError:
        return False
    return True


def _trials_of(participant: str, trials: list[Trial], file_name: str) -> list[Trial]:
    if own := [trial for trial in trials if trial.example.person == participant]:
        return own
    names = sorted({trial.example.person for trial in trials} - {""})
    known = f"It has {listed([*map(quote, names)], 10)}" if names else "It names nobody"
    raise InputError(f"{file_name} has no participant {quote(participant)}. {known}.")


def _require_something_to_learn(
    table: FeatureTable, examples: list[Example], file_name: str
) -> None:
    if not any(example.picked for example in examples):
        raise InputError(f"Nothing in {file_name} is selected, so there is nothing to learn.")
    if all(len(example.picked) == len(example.shown) for example in examples):
        raise InputError(
            f"Everything in {file_name} is selected, so there is nothing to learn. "
            "List the items that were shown and not picked too."
        )
    shown = table.values[rows_shown(examples)]
    if (shown == shown[0]).all():
        raise InputError(f"The items shown have identical features in {table.items.file_name}.")


def _summary(
    predictor: Predictor, features: FloatArray, examples: list[Example], progress: Progress
) -> str:
    scores, of_all = [], []
    for done, example in enumerate(examples):
        progress(done / len(examples), "Scoring the trials")
        picked, items = example.mask.nonzero()[0], features[list(example.shown)]
        scores.append(f1(picked, for_participant(predictor, example.person).predict(items)))
        of_all.append(f1(picked, range(len(items))))
    return (
        f"Trained {predictor.title} on {counted(len(examples), 'trial')} "
        f"with {counted(features.shape[1], 'feature')}. Its mean F1 on those same trials is "
        f"{statistics.fmean(scores):.2f}, against {statistics.fmean(of_all):.2f} for picking "
        "everything; expect less on new ones."
    )


def for_participant(predictor: Predictor, participant: str) -> Predictor:
    """The predictor of this participant's own taste, if the model tells people apart."""
    tells_apart = predictor.name in LEARNERS and LEARNERS[predictor.name].people
    return predictor.for_person(participant) if participant and tells_apart else predictor
