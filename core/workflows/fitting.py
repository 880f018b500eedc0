"""Train a model on a table of features and a table of choices."""

import io
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from subsetlab.core.errors import InputError
from subsetlab.core.learners.live import train
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.learners.scaling import Scaler, rows_shown
from subsetlab.core.metrics import f1
from subsetlab.core.storage.model_file import TABLE, save_model
from subsetlab.core.storage.sheet import Source, clean_text, quote, source_name
from subsetlab.core.storage.tables import FeatureTable, Trial, read_choices, read_features
from subsetlab.core.types import Progress, no_progress
from subsetlab.core.workflows.wording import counted


@dataclass(frozen=True)
class Fitted:
    model: bytes  # the model file
    predictor: Predictor
    features: FeatureTable
    trials: list[Trial]
    summary: str
    notes: tuple[str, ...]


def fit_tables(
    features: Source,
    choices: Source,
    *,
    learner: str = "automatic",
    C: float | None = None,
    participant: str | None = None,
    progress: Progress = no_progress,
) -> Fitted:
    progress(0.0, "Reading the tables")
    table = read_features(features)
    trials, choice_notes = read_choices(choices, table)
    if participant is not None:
        trials = _trials_of(clean_text(participant), trials, source_name(choices))
    _require_something_to_learn(table, trials, source_name(choices))
    progress(0.3, "Training")
    examples = {number: trial.example for number, trial in enumerate(trials)}
    scaler = Scaler.fit(table.values[rows_shown(examples.values())], by_column=True)
    predictor, news = train(table.values, examples, learner, C, scaler)
    grid_size = statistics.median_low(len(trial.example.shown) for trial in trials)
    model = io.BytesIO()
    save_model(model, predictor, features=TABLE, columns=table.columns, grid_size=grid_size)
    notes = [*table.notes, *choice_notes, *([news] if news else [])]
    if (people := len({trial.participant for trial in trials})) > 1:
        notes.append(f"The choices of {people:,} participants were pooled into one model.")
    summary = _summary(predictor, table, trials)
    return Fitted(model.getvalue(), predictor, table, trials, summary, tuple(notes))


def require_separate_output(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of the inputs, by any name or link."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give the output a file name.")
    if out.is_file():
        for path in inputs:
            if path.exists() and out.samefile(path):
                raise InputError(f"The output would overwrite {path}. Give it another name.")


def _trials_of(participant: str, trials: list[Trial], file_name: str) -> list[Trial]:
    if own := [trial for trial in trials if trial.participant == participant]:
        return own
    names = sorted({trial.participant for trial in trials} - {""})
    known = f"It has {', '.join(map(quote, names[:10]))}" if names else "It names nobody"
    more = " and others" if len(names) > 10 else ""
    raise InputError(f"{file_name} has no participant {quote(participant)}. {known}{more}.")


def _require_something_to_learn(table: FeatureTable, trials: list[Trial], file_name: str) -> None:
    examples = [trial.example for trial in trials]
    if not any(example.picked for example in examples):
        raise InputError(f"Nothing in {file_name} is selected, so there is nothing to learn.")
    if all(len(example.picked) == len(example.shown) for example in examples):
        raise InputError(
            f"Everything in {file_name} is selected, so there is nothing to learn. "
            "List the items that were shown and not picked too."
        )
    shown = table.values[rows_shown(examples)]
    if (shown == shown[0]).all():
        raise InputError(f"The items shown have identical features in {table.name}.")


def _summary(predictor: Predictor, table: FeatureTable, trials: list[Trial]) -> str:
    scores = [
        f1(trial.example.mask.nonzero()[0], predictor.predict(table.values[[*trial.example.shown]]))
        for trial in trials
    ]
    return (
        f"Trained {predictor.title} on {counted(len(trials), 'trial')} "
        f"with {counted(len(table.columns), 'feature')}. Its mean F1 on those same trials is "
        f"{statistics.fmean(scores):.2f}; expect less on new ones."
    )
