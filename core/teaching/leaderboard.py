"""Scoring a folder of learner files, each in a process of its own, and the table of results."""

import math
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from subsetlab.core.atomic import replacing
from subsetlab.core.errors import CancelledError, InputError, LimitError, SubsetLabError
from subsetlab.core.learners.registry import BASELINE, DEFAULT, find_learner
from subsetlab.core.paths import data_home
from subsetlab.core.spreadsheet import csv_bytes, unprotect
from subsetlab.core.tables.table import Source, Table
from subsetlab.core.teaching import leaderboard_worker
from subsetlab.core.teaching.leaderboard_tasks import Task
from subsetlab.core.types import FloatArray, Progress, no_progress, stage
from subsetlab.core.workers import Worker

SECONDS = 120.0
MEMORY_BYTES = 4e9
EVERYTHING = "Pick everything"
_LONGEST_TITLE, _LONGEST_NOTE = 60, 400
_NOT_HANDED_IN = ("__pycache__", "__MACOSX")


@dataclass(frozen=True)
class Row:
    """A file's result, or a mark's, which has no file. A file that failed has only an error."""

    rank: int | None = None
    file: str = ""
    learner: str = ""
    f1: float | None = None  # the mean over the tasks
    f1_se: float | None = None
    gain: float | None = None  # over SVM_OS, on the same tasks
    gain_se: float | None = None
    seconds: float | None = None
    note: str = ""
    error: str = ""
    scored_on: str = ""


_COLUMNS = [field.name for field in fields(Row)]
_NUMBERS = {"rank", "f1", "f1_se", "gain", "gain_se", "seconds"}


def handed_in(folder: Path) -> dict[str, Path]:
    """The files in a folder and below it, by their relative names. Earlier results are left out."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    files = {
        path.relative_to(folder).as_posix(): path.resolve()
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and path.suffix.lower() != ".csv"
        and not any(
            part.startswith(".") or part in _NOT_HANDED_IN
            for part in path.relative_to(folder).parts
        )
    }
    if not any(path.suffix == ".py" for path in files.values()):
        raise InputError(f"{folder} holds no learner file. A learner file ends in .py.")
    return files


def score_files(
    files: dict[str, Path],
    tasks: Sequence[Task],
    scored_on: str = "",
    seconds: float = SECONDS,
    marks: Sequence[str] = (BASELINE, DEFAULT),
    progress: Progress = no_progress,
) -> list[Row]:
    """A row for each file, each mark and picking everything: best first, and failures last.

    Each file has ``seconds`` for all the tasks. Gains are over the first of ``marks``.
    """
    if not 0 < seconds < math.inf:
        raise InputError(f"The time limit must be above 0 seconds, not {seconds:g}.")
    count, inputs = len(marks) + len(files), [task.inputs for task in tasks]
    stages = (stage(progress, done / count, (done + 1) / count) for done in range(count))
    scored, failed = [], []
    for mark in map(find_learner, marks):
        predictions = leaderboard_worker.predict(mark, inputs, next(stages))
        scored.append((Row(learner=mark.title), _scores(tasks, predictions)))
    everything = [[list(range(len(items))) for items in each.test_sets] for each in inputs]
    scored.append((Row(learner=EVERYTHING), _scores(tasks, everything)))
    for name, path in files.items():
        try:
            scored.append(_score_file(_line(name), path, tasks, seconds, next(stages)))
        except CancelledError:
            raise
        except SubsetLabError as error:
            failed.append(Row(file=_line(name), error=_line(error)))
    rows = []
    for row, scores in scored:
        (f1, f1_se), (gain, gain_se) = _mean_and_se(scores), _mean_and_se(scores - scored[0][1])
        rows.append(replace(row, f1=f1, f1_se=f1_se, gain=gain, gain_se=gain_se))
    rows.sort(key=lambda row: -(row.f1 or 0))
    ranked = [row.f1 for row in rows if row.file]
    rows = [replace(row, rank=ranked.index(row.f1) + 1) if row.file else row for row in rows]
    return [replace(row, scored_on=scored_on) for row in (*rows, *failed)]


def write_results(rows: Sequence[Row], out: Path) -> None:
    """Write the CSV file, and note its place for ``last_results``."""
    with replacing(out) as file:
        file.write(csv_bytes(_COLUMNS, map(astuple, rows)))
    if out.is_file():
        with replacing(_last_place()) as file:
            file.write(bytes(out.resolve()))


def last_results() -> Path | None:
    """The file that the command wrote last, if it is still there."""
    with suppress(OSError):
        path = Path(_last_place().read_text(encoding="utf-8", errors="surrogateescape"))
        return path if path.is_file() else None
    return None


def read_results(source: Source) -> list[Row]:
    """The rows of a results file, which may have been edited and saved in a spreadsheet."""
    table = Table(source, ["file", "learner", "f1"])
    rows = []
    for number, cells in table.cells.iterrows():
        values: dict[str, Any] = {}
        for name in cells.index.intersection(_COLUMNS):
            try:
                values[name] = _read_cell(name, cells[name])
            except ValueError:
                raise table.error(number, f"{name} is not a number") from None
        rows.append(Row(**values))
    return rows


def _read_cell(column: str, text: str) -> str | float | None:
    text = unprotect(text)
    if column not in _NUMBERS:
        return text
    if not text:
        return None
    if not math.isfinite(value := float(text.replace(",", "."))):
        raise ValueError(text)
    return int(value) if column == "rank" else value


def _last_place() -> Path:
    return data_home() / "teaching" / "last-leaderboard.txt"


def _scores(tasks: Sequence[Task], predictions: leaderboard_worker.Predictions) -> FloatArray:
    return np.array([task.f1(each) for task, each in zip(tasks, predictions, strict=True)])


def _score_file(
    name: str, path: Path, tasks: Sequence[Task], seconds: float, progress: Progress
) -> tuple[Row, FloatArray]:
    """A row with no scores yet, and the F1 on each task."""
    worker = Worker(trusted=False)
    with tempfile.TemporaryDirectory(prefix="subsetlab-", ignore_cleanup_errors=True) as folder:
        try:
            process = psutil.Process(worker.call(leaderboard_worker.process_id))
            started = time.monotonic()

            def watch(share: float, message: str) -> None:
                if time.monotonic() - started > seconds:
                    raise LimitError(f"It was stopped after the limit of {seconds:g} seconds.")
                with suppress(psutil.NoSuchProcess):
                    if process.memory_info().rss > MEMORY_BYTES:
                        raise LimitError(f"It took over {MEMORY_BYTES / 1e9:g} GB of memory.")
                progress(min(1.0, max(0.0, share)), f"Scoring {name}")

            inputs = [task.inputs for task in tasks]
            reply = worker.call(partial(leaderboard_worker.run_file, path, inputs, folder), watch)
            taken = round(time.monotonic() - started, 1)
            title, note, predictions = reply
            scores = _scores(tasks, predictions)
        except SubsetLabError:
            raise
        except Exception as error:  # the process may send anything at all
            raise InputError(f"Its answer could not be read: {error}") from error
        finally:
            worker.stop()
    title = _line(title, _LONGEST_TITLE) or "Untitled"
    return Row(file=name, learner=title, seconds=taken, note=_line(note)), scores


def _mean_and_se(scores: FloatArray) -> tuple[float, float | None]:
    se = round(float(scores.std(ddof=1)) / len(scores) ** 0.5, 4) if len(scores) > 1 else None
    return round(float(scores.mean()), 4) + 0.0, se  # adding 0 turns −0 into 0


def _line(text: object, longest: int = _LONGEST_NOTE) -> str:
    """A student's text as one line, with nothing in it that a terminal would act on."""
    words = "".join(each if each.isprintable() else " " for each in str(text)[: 2 * longest])
    line = " ".join(words.split())
    return line if len(line) <= longest else f"{line[: longest - 1]}…"
