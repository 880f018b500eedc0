"""The JSON that a project stores for settings, grids, answers and predictions.

Every stored name is written out here, so that renaming an attribute cannot change the format. A
change to any of them is a new step in ``migrations``.
"""

import json
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

from subsetlab.core.cycle.hints import Hint
from subsetlab.core.cycle.record import (
    Answer,
    Click,
    ModelSettings,
    Prediction,
    Settings,
    ShownGrid,
    SolverReport,
)

Stored = Mapping[str, Any]


def to_json(value: object) -> str:
    """Sets become sorted lists."""
    return json.dumps(value, default=sorted, separators=(",", ":"))


def checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def write_hints(hints: Iterable[Hint]) -> list[Stored]:
    return [
        {"text": hint.text, "sign": hint.sign, "item": hint.item, "picture": hint.picture}
        for hint in hints
    ]


def read_hints(stored: Iterable[Stored]) -> tuple[Hint, ...]:
    return tuple(Hint(one["text"], one["sign"], one["item"], one["picture"]) for one in stored)


def read_settings(stored: Stored) -> Settings:
    """Only settings that were changed are stored."""
    default = Settings()
    return Settings(
        looking_for=stored.get("looking_for", default.looking_for),
        grid_size=stored.get("grid_size", default.grid_size),
        features=stored.get("features", default.features),
        learner=stored.get("learner", default.learner),
        C=stored.get("C", default.C),
        sampler=stored.get("sampler", default.sampler),
        check_grids=stored.get("check_grids", default.check_grids),
        show_predictions=stored.get("show_predictions", default.show_predictions),
        seed=stored.get("seed", default.seed),
        hints=read_hints(stored.get("hints", ())),
    )


def write_shown(shown: ShownGrid, model: ModelSettings) -> Stored:
    return {
        "items": shown.items,
        "sampler": shown.sampler,
        "seed": shown.seed,
        "learner": model.learner,
        "C": model.C,
        "features": model.features,
        "hints": write_hints(model.hints),
    }


def read_shown(stored: Stored) -> tuple[ShownGrid, ModelSettings]:
    return (
        ShownGrid(tuple(stored["items"]), stored["sampler"], stored["seed"]),
        ModelSettings(
            stored["learner"], stored["C"], stored["features"], read_hints(stored.get("hints", ()))
        ),
    )


def write_answer(answer: Answer) -> Stored:
    return {
        "picked": answer.picked,
        "response_ms": answer.response_ms,
        "stars": answer.stars,
        "predictions_accepted": answer.predictions_accepted,
        "accepted": answer.accepted,
        "clicks": [[click.ms, click.position, click.picked] for click in answer.clicks],
        "shown_at": answer.shown_at,
        "columns": answer.columns,
    }


def read_answer(stored: Stored) -> Answer:
    return Answer(
        picked=frozenset(stored["picked"]),
        response_ms=stored["response_ms"],
        stars=None if stored["stars"] is None else frozenset(stored["stars"]),
        predictions_accepted=stored["predictions_accepted"],
        accepted=frozenset(stored["accepted"]),
        clicks=tuple(Click(ms, position, picked) for ms, position, picked in stored["clicks"]),
        shown_at=stored["shown_at"],
        columns=stored["columns"],
    )


def write_prediction(prediction: Prediction) -> Stored:
    solver = prediction.solver
    return {
        "learner": prediction.learner,
        "title": prediction.title,
        "features": prediction.features,
        "features_version": prediction.features_version,
        "trained_on": prediction.trained_on,
        "predicted": prediction.predicted,
        "scores": prediction.scores,
        "probabilities": prediction.probabilities,
        "seen": prediction.seen,
        "warning": prediction.warning,
        "hint_weights": prediction.hint_weights,
        "solver": solver
        and {
            "C": solver.C,
            "objective": solver.objective,
            "gap": solver.gap,
            "constraints": solver.constraints,
            "added": solver.added,
            "passes": solver.passes,
        },
    }


def read_prediction(stored: Stored) -> Prediction:
    solver, probabilities = stored["solver"], stored["probabilities"]
    return Prediction(
        learner=stored["learner"],
        title=stored["title"],
        features=stored["features"],
        features_version=stored["features_version"],
        trained_on=stored["trained_on"],
        predicted=frozenset(stored["predicted"]),
        scores=tuple(stored["scores"]),
        probabilities=None if probabilities is None else tuple(probabilities),
        seen=frozenset(stored["seen"]),
        warning=stored["warning"],
        hint_weights=tuple(stored.get("hint_weights", ())),
        solver=solver
        and SolverReport(
            C=solver["C"],
            objective=solver["objective"],
            gap=solver["gap"],
            constraints=solver["constraints"],
            added=solver["added"],
            passes=solver["passes"],
        ),
    )
