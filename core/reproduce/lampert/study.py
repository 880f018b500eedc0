"""Run both experiments, choose each method's setting on validation data, and report."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from PIL import Image, ImageDraw

from subsetlab.core.charts import BASELINE_COLOUR, COLOURS, Series, bars, lines
from subsetlab.core.datasets import bundles
from subsetlab.core.datasets.bundles import Micrograph
from subsetlab.core.reproduce.lampert import detection, hierarchy
from subsetlab.core.reproduce.lampert.boxes import Box, match
from subsetlab.core.reproduce.report import Figure, Picture, Report, Table, montage
from subsetlab.core.reproduce.runner import Study, Unit
from subsetlab.core.types import Progress, stage

Trial: TypeAlias = dict[str, Any]
# A micrograph, and the corners and score of each box detected in it.
Outcome: TypeAlias = tuple[Micrograph, Sequence[Sequence[float]]]

_MEASURES = {
    "max_loss": "max-loss",
    "sum_loss": "sum-loss",
    "mauc": "mAUC",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
}
_POOLED = {
    "pooled_precision": "precision",
    "pooled_recall": "recall",
    "pooled_f1": "F1",
    "average_precision": "average precision",
}
_CITATION = (
    "Published figures: Lampert, Maximum Margin Multi-Label Structured Prediction, "
    "NIPS 2011 (poster)."
)
_PUBLISHED = {  # in the order of _MEASURES
    "hierarchy": {
        "MLSP": (0.73, 1.59, 0.82, 0.40, 0.46, 0.42),
        "JKSE": (1.00, 1.91, 0.54, 0.14, 0.76, 0.23),
        "SSVM": (0.88, 3.86, 0.84, 0.24, 0.88, 0.37),
        "P-SSVM": (0.75, 1.11, 0.83, 0.48, 0.41, 0.44),
        "independent": (0.73, 1.07, 0.84, 0.61, 0.38, 0.46),
    },
    "detection": {
        "MLSP": (0.66, 1.31, math.nan, 0.60, 0.52, 0.46),
        "JKSE": (0.99, 7.29, math.nan, 0.60, 0.16, 0.09),
        "SSVM": (0.93, 3.71, math.nan, 0.79, 0.33, 0.21),
    },
}
_TILE = (480, 360)
_RIGHT, _WRONG = "#00A651", "#FF6A00"


def declare(data: Path, seed: int, quick: bool, progress: Progress) -> Study:
    """``data`` is the folder that holds grocery and blood-cells."""
    progress(0.0, "Reading the images")
    photographs = bundles.load_grocery(data)
    micrographs = detection.split(bundles.load_blood_cells(data), seed, quick)
    labels = hierarchy.prepare(photographs, seed, quick, stage(progress, 0.1, 0.4))
    boxes = detection.prepare(micrographs, seed, quick, stage(progress, 0.4, 1))
    tasks = {"hierarchy": (hierarchy, labels, 1), "detection": (detection, boxes, 4)}
    units = {
        (name, method, setting): Unit(
            f"{name}, {method}, {setting:g}",
            task.trial,
            {"data": prepared, "method": method, "setting": setting},
            cost / 8 if method in ("JKSE", "independent") else cost,
        )
        for name, (task, prepared, cost) in tasks.items()
        for method, settings in (task.QUICK_SETTINGS if quick else task.SETTINGS).items()
        for setting in settings
    }

    def write_up(results: dict[Any, Trial]) -> Report:
        trials = {name: [results[key] for key in units if key[0] == name] for name in tasks}
        chosen = {name: choose(trials[name]) for name in tasks}
        n_boxes = max(map(boxes.space.size, boxes.words["test"]))
        return Report(
            "Lampert: maximum-margin set prediction" + (" (quick run)" if quick else ""),
            _notes(labels, boxes, n_boxes, quick),
            [_CITATION, bundles.GROCERY_CREDIT, bundles.BLOOD_CELLS_CREDIT],
            [
                _headline(chosen),
                *_hierarchy_items(chosen["hierarchy"]),
                *_detection_items(chosen["detection"], micrographs["test"]),
                *_training_items(trials, chosen),
            ],
            {"seed": seed, "quick": quick, "boxes_per_image": n_boxes},
        )

    return Study(units, write_up)


def choose(trials: Iterable[Trial]) -> dict[str, Trial]:
    """Each method's trial with the best validation score; on a tie, the earlier."""
    by_method: dict[str, list[Trial]] = {}
    for trial in trials:
        by_method.setdefault(trial["method"], []).append(trial)
    return {
        method: max(tried, key=lambda trial: trial["validation"]["criterion"])
        for method, tried in by_method.items()
    }


def _notes(
    labels: hierarchy.HierarchyData, boxes: detection.DetectionData, n_boxes: int, quick: bool
) -> list[str]:
    sizes = "{} for training, {} for validation and {} for testing"
    notes = [
        "The paper's data is not at hand, so both tasks use stand-ins: compare the order of the "
        "methods with the published one, not the figures. Each method's C (or ν), and the "
        "thresholds of SSVM and JKSE, are chosen by F1 on validation images.",
        f"Hierarchy: {len(labels.taxonomy.nodes)} labels; a photograph's answer is its class and "
        f"its group. Photographs: {sizes.format(*map(len, labels.features.values()))}.",
        f"Detection: {n_boxes:,} candidate boxes an image. A box is right if it overlaps a drawn "
        "one, not yet found, by half (intersection over union); one centred within a better box "
        f"is merged into it. Micrographs: {sizes.format(*map(len, boxes.words.values()))}.",
    ]
    if quick:
        notes.append("A quick run has fewer images, features and boxes, and one fixed C or ν.")
    return notes


def _headline(chosen: dict[str, dict[str, Trial]]) -> Table:
    rows = [
        {"task": task} | _beside(task, method, trial["test"], ["max_loss", "f1"])
        for task in chosen
        for method, trial in chosen[task].items()
    ]
    caption = "Means over the test images. Lower max-loss and higher F1 are better."
    return Table("summary", "Ours beside the published figures", _frame(rows), caption)


def _hierarchy_items(chosen: dict[str, Trial]) -> list[Table | Figure]:
    rows = [
        _beside("hierarchy", method, trial["test"], _MEASURES) for method, trial in chosen.items()
    ]
    return [
        Figure(
            "hierarchy-max-loss",
            "Hierarchy: max-loss by method",
            _max_loss_bars("hierarchy", chosen),
            "The share of photographs with any mistake. Whiskers are one standard error.",
        ),
        Table("hierarchy", "Hierarchy: every score", _frame(rows)),
    ]


def _detection_items(
    chosen: dict[str, Trial], test: list[Micrograph]
) -> list[Table | Figure | Picture]:
    keys = [key for key in _MEASURES if key != "mauc"]
    rows = [_beside("detection", method, trial["test"], keys) for method, trial in chosen.items()]
    counts = [len(micrograph.platelets) for micrograph in test]
    empty = counts.count(0) / len(counts)
    idle = {"max_loss": 1 - empty, "sum_loss": sum(counts) / len(counts)}
    rows.append(_beside("detection", "predict nothing", dict.fromkeys(keys, empty) | idle, keys))
    pooled = [
        {"method": method} | {title: trial["test"][key] for key, title in _POOLED.items()}
        for method, trial in chosen.items()
    ]
    found = [
        [method, micrograph.name, *detected]
        for method, trial in chosen.items()
        for micrograph, detections in zip(test, trial["detections"], strict=True)
        for detected in detections
    ]
    columns = ["method", "image", "xmin", "ymin", "xmax", "ymax", "score"]
    return [
        Figure(
            "detection-max-loss",
            "Detection: max-loss by method",
            _max_loss_bars("detection", chosen),
            "The share of micrographs with any mistake. Whiskers are one standard error.",
        ),
        Table(
            "detection",
            "Detection: every score, per image",
            _frame(rows),
            "P-SSVM and independent SVMs are infeasible with this many labels. An empty answer, "
            f"rightly predicted, scores 1, and {empty:.0%} of the test images have no box.",
        ),
        Table(
            "detection-pooled",
            "Detection: all boxes pooled",
            _frame(pooled),
            f"Over the {sum(counts)} platelets boxed in the test images.",
        ),
        Figure(
            "detection-precision-recall",
            "Detection: precision against recall",
            _precision_recall(chosen),
            "All test boxes pooled. A dot marks each method's own threshold.",
        ),
        *_pictures(list(zip(test, chosen["MLSP"]["detections"], strict=True))),
        Table("detections", "Every detected box", pd.DataFrame(found, columns=columns).round(3)),
    ]


def _pictures(outcomes: list[Outcome]) -> list[Picture]:
    caption = (
        "Test images at even steps through the list. Thin black: drawn in the data. Green: "
        "detected and right. Orange, with a cross: detected and wrong."
    )
    picture = _detected_boxes(outcomes, rows=3)
    pictures = [Picture("detected-boxes", "Boxes that MLSP detected", picture, caption)]
    if mistaken := list(filter(_has_mistake, outcomes)):
        caption = (
            f"From the {len(mistaken)} of {len(outcomes)} test images with a mistake. The data "
            "leaves some platelets unboxed, and finding one counts as wrong."
        )
        picture = _detected_boxes(mistaken, rows=2)
        pictures.append(Picture("detection-mistakes", "Where MLSP went wrong", picture, caption))
    return pictures


def _training_items(
    trials: dict[str, list[Trial]], chosen: dict[str, dict[str, Trial]]
) -> list[Table]:
    settings = [
        {
            "task": task,
            "method": trial["method"],
            "C or ν": f"{trial['setting']:.10g}",
            "validation F1": trial["validation"]["criterion"],
            "chosen": "yes" if trial is chosen[task][trial["method"]] else "no",
            "threshold": trial["threshold"],
            "duality gap": trial.get("gap", math.nan),
        }
        for task in trials
        for trial in trials[task]
    ]
    bounds = [{"task": task, "Theorem 1": chosen[task]["MLSP"]["bound"]} for task in chosen]
    caption = "Training aims at a relative duality gap of 0.01; a larger one has not converged."
    return [
        Table("settings", "Every setting tried", _frame(settings), caption),
        Table("bound", "The generalisation bound for MLSP", _frame(bounds)),
    ]


def _published(task: str, method: str) -> dict[str, float]:
    return dict(zip(_MEASURES, _PUBLISHED[task].get(method, ()), strict=False))


def _beside(task: str, method: str, ours: dict[str, float], keys: Iterable[str]) -> dict[str, Any]:
    row: dict[str, Any] = {"method": method}
    for key in keys:
        row[_MEASURES[key]] = ours[key]
        row[f"{_MEASURES[key]} (paper)"] = _published(task, method).get(key, math.nan)
    return row


def _frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows).round(3)


def _max_loss_bars(task: str, chosen: dict[str, Trial]) -> go.Figure:
    methods = list(chosen)
    losses = np.array([chosen[method]["test"]["max_loss"] for method in methods])
    errors = np.sqrt(losses * (1 - losses) / chosen[methods[0]]["test"]["n_examples"])
    published = [_published(task, method)["max_loss"] for method in methods]
    series = [
        Series("Ours", methods, losses.round(3), errors.round(3)),
        Series("Published, on other data", methods, published, colour=BASELINE_COLOUR),
    ]
    return bars(series, "", "Max-loss (lower is better)", top=1.05)


def _precision_recall(chosen: dict[str, Trial]) -> go.Figure:
    series = []
    for (method, trial), colour in zip(chosen.items(), COLOURS, strict=False):
        curve, test = trial["curve"], trial["test"]
        series += [
            Series(method, curve["recall"], curve["precision"], colour=colour),
            Series(method, [test["pooled_recall"]], [test["pooled_precision"]], colour=colour),
        ]
    return lines(series, "Recall", "Precision", top=1.05).update_xaxes(range=[0, 1])


def _has_mistake(outcome: Outcome) -> bool:
    micrograph, detections = outcome
    hits = match(_boxes(detections), micrograph.platelets)
    return not hits.all() or len(hits) < len(micrograph.platelets)


def _detected_boxes(outcomes: Sequence[Outcome], rows: int, columns: int = 3) -> Image.Image:
    count = min(len(outcomes), rows * columns)
    spaced = [outcomes[place * len(outcomes) // count] for place in range(count)]
    return montage([_annotated(*outcome) for outcome in spaced], columns)


def _annotated(micrograph: Micrograph, detections: Sequence[Sequence[float]]) -> Image.Image:
    tile = micrograph.image.resize(_TILE, Image.Resampling.LANCZOS)
    scale = np.tile(np.divide(_TILE, micrograph.image.size), 2)
    draw = ImageDraw.Draw(tile)
    boxes = _boxes(detections)
    for box, is_right in zip(boxes, match(boxes, micrograph.platelets), strict=True):
        left, top, right, bottom = scale * box
        draw.rectangle((left, top, right, bottom), outline=_RIGHT if is_right else _WRONG, width=3)
        if not is_right:
            draw.text((right + 2, top), "x", fill=_WRONG, font_size=20, anchor="lm", stroke_width=1)
    for box in micrograph.platelets:
        draw.rectangle((scale * box).tolist(), outline="black")
    draw.text((6, 4), micrograph.name, "black", font_size=13, stroke_width=2, stroke_fill="white")
    return tile


def _boxes(detections: Sequence[Sequence[float]]) -> list[Box]:
    return [(left, top, right, bottom) for left, top, right, bottom, _ in detections]
