"""A round's answers as one long table, with a row for each image of each answered grid."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import pandas as pd

from subsetlab.core.classroom.class_folder import Round
from subsetlab.core.classroom.student import Student
from subsetlab.core.classroom.trials import trial_of
from subsetlab.core.cycle.record import Grid
from subsetlab.core.projects.catalog import Item

_COMMON = {
    "participant": "str", "trial": "int64", "position": "int64", "item": "str",
    "selected": "bool", "predicted": "boolean", "score": "Float64", "response_ms": "Int64",
    "predictions_shown": "bool", "sampler": "str", "seed": "int64", "rule": "str",
}  # fmt: skip
_STUDY_ONLY = {
    "kind": "str", "repeat_of": "Int64", "check_passed": "boolean", "finished": "boolean",
    "row": "Int64", "column": "Int64", "clicks_ms": "str", "shown_at": "str", "answered_at": "str",
}  # fmt: skip
_ADDED = {"accepted": "bool", "model": "str"}  # last, so that no released column moves
COLUMNS, CLASS_COLUMNS = _COMMON | _STUDY_ONLY | _ADDED, [*_COMMON, *_ADDED]
_KINDS = {"practice": "practice", "attention": "check", "repeat": "repeat"}


def answer_table(
    students: Sequence[Student], number: int, task: Round, items: Sequence[Item]
) -> pd.DataFrame:
    rows: list[dict[str, object]] = []
    for student in sorted(students, key=lambda student: student.name):
        grids, enrolment = student.answers(number, len(items)), student.enrolment_in(number)
        if grids and enrolment:
            finished = grids[-1].number >= task.study.length if task.study else None
            person = {"participant": student.name, "rule": enrolment.rule, "finished": finished}
            rows += (person | row for grid in grids for row in _rows(grid, task, items))
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)


def _rows(grid: Grid, task: Round, items: Sequence[Item]) -> Iterator[dict[str, object]]:
    shown, answer, trial = grid.shown, grid.answer, trial_of(task, grid.number)
    assert answer and grid.answered_at
    expected = {shown.items[position] for position in trial.expected}
    scores = grid.prediction.scores if grid.prediction else ()
    whole = {
        "trial": grid.number,
        "response_ms": answer.response_ms,
        "predictions_shown": answer.predictions_shown,
        "sampler": "random",
        "model": grid.prediction.title if grid.prediction else "",
        "seed": shown.seed,
        "kind": _KINDS.get(shown.sampler, "main"),
        "repeat_of": trial.repeat_of,
        "check_passed": answer.picked == expected if expected else None,
        "shown_at": _moment(grid.dealt_at),
        "answered_at": _moment(grid.answered_at),
    }
    for at, item in enumerate(shown.items):
        yield whole | {
            "position": at + 1,
            "item": items[item].name,
            "selected": item in answer.picked,
            "predicted": item in grid.predicted if scores else None,
            "score": round(scores[at], 6) if scores else None,
            "row": at // answer.columns + 1 if answer.columns else None,
            "column": at % answer.columns + 1 if answer.columns else None,
            "clicks_ms": " ".join(str(click.ms) for click in answer.clicks if click.position == at),
            "accepted": item in answer.accepted,
        }


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
