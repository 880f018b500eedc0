"""Run both experiments, choose each method's setting on validation data, and report."""

import math
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import pandas as pd

from subsetlab.core.datasets import blood_cells, grocery
from subsetlab.core.evaluation.lampert import detection, figures, hierarchy
from subsetlab.core.evaluation.lampert.published import DETECTION, HIERARCHY
from subsetlab.core.evaluation.report import Figure, Picture, Report, Table
from subsetlab.core.evaluation.runner import Unit, run_units, stage
from subsetlab.core.types import Progress

Trial: TypeAlias = dict[str, Any]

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
_NOTHING = "predict nothing"


def run(data: Path, out: Path, seed: int, quick: bool, progress: Progress, n_jobs: int) -> Report:
    """``data`` is the folder that holds grocery and blood-cells."""
    progress(0.0, "Reading the images")
    photographs = grocery.load_grocery(data)
    micrographs = detection.split(blood_cells.load_blood_cells(data), seed, quick)
    labels = hierarchy.prepare(photographs, seed, quick, stage(progress, 0.01, 0.04))
    boxes = detection.prepare(micrographs, seed, quick, stage(progress, 0.04, 0.1))
    units = {
        "hierarchy": _units("hierarchy", hierarchy, labels, quick, cost=1),
        "detection": _units("detection", detection, boxes, quick, cost=4),
    }
    everything = units["hierarchy"] + units["detection"]
    results = run_units(everything, out, stage(progress, 0.1, 0.99), n_jobs)
    trials = {task: [results[unit.name] for unit in units[task]] for task in units}
    chosen = {task: choose(trials[task]) for task in trials}

    n_boxes = max(map(boxes.space.size, boxes.words["test"]))
    report = Report(
        "Lampert: maximum-margin set prediction" + (" (quick run)" if quick else ""),
        notes=_notes(labels, boxes, n_boxes, quick),
        credits=[
            "Published figures: Lampert, Maximum Margin Multi-Label Structured Prediction, "
            "NIPS 2011 (poster).",
            grocery.CREDIT,
            blood_cells.CREDIT,
        ],
        items=[
            _headline(chosen),
            *_hierarchy_items(chosen["hierarchy"]),
            *_detection_items(chosen["detection"], micrographs["test"]),
            *_training_items(trials, chosen),
        ],
        settings={"seed": seed, "quick": quick, "boxes_per_image": n_boxes},
    )
    report.write(out)
    progress(1.0, "Done")
    return report


def choose(trials: Iterable[Trial]) -> dict[str, Trial]:
    """Each method's trial with the best validation score; on a tie, the earlier."""
    by_method: dict[str, list[Trial]] = {}
    for trial in trials:
        by_method.setdefault(trial["method"], []).append(trial)
    return {
        method: max(tried, key=lambda trial: trial["validation"]["criterion"])
        for method, tried in by_method.items()
    }


def _units(name: str, task: ModuleType, data: object, quick: bool, cost: float) -> list[Unit]:
    return [
        Unit(
            f"{name}, {method}, {setting:g}",
            task.trial,
            {"data": data, "method": method, "setting": setting},
            cost / 8 if method in ("JKSE", "independent") else cost,
        )
        for method, settings in (task.QUICK_SETTINGS if quick else task.SETTINGS).items()
        for setting in settings
    ]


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
        {"task": task, "method": method}
        | _beside(trial["test"], published[method], ["max_loss", "f1"])
        for task, published in (("hierarchy", HIERARCHY), ("detection", DETECTION))
        for method, trial in chosen[task].items()
    ]
    caption = "Means over the test images. Lower max-loss and higher F1 are better."
    return Table("summary", "Ours beside the published figures", _frame(rows), caption)


def _hierarchy_items(chosen: dict[str, Trial]) -> list[Table | Figure]:
    rows = [
        {"method": method} | _beside(trial["test"], HIERARCHY[method], _MEASURES)
        for method, trial in chosen.items()
    ]
    return [
        Figure(
            "hierarchy-max-loss",
            "Hierarchy: max-loss by method",
            figures.max_loss_bars(chosen, HIERARCHY),
            "The share of photographs with any mistake. Whiskers are one standard error.",
        ),
        Table("hierarchy", "Hierarchy: every score", _frame(rows)),
    ]


def _detection_items(
    chosen: dict[str, Trial], test: list[blood_cells.Micrograph]
) -> list[Table | Figure | Picture]:
    keys = [key for key in _MEASURES if key != "mauc"]
    rows = [
        {"method": method} | _beside(trial["test"], DETECTION[method], keys)
        for method, trial in chosen.items()
    ]
    counts = [len(micrograph.platelets) for micrograph in test]
    empty = counts.count(0) / len(counts)
    idle = {"max_loss": 1 - empty, "sum_loss": sum(counts) / len(counts)}
    rows.append({"method": _NOTHING} | _beside(dict.fromkeys(keys, empty) | idle, {}, keys))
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
            figures.max_loss_bars(chosen, DETECTION),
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
            figures.precision_recall(chosen),
            "All test boxes pooled. A dot marks each method's own threshold.",
        ),
        *_pictures(list(zip(test, chosen["MLSP"]["detections"], strict=True))),
        Table("detections", "Every detected box", pd.DataFrame(found, columns=columns).round(3)),
    ]


def _pictures(outcomes: list[figures.Outcome]) -> list[Picture]:
    caption = (
        "Test images at even steps through the list. Thin black: drawn in the data. Green: "
        "detected and right. Orange, with a cross: detected and wrong."
    )
    sheet = figures.detected_boxes(outcomes, rows=3)
    pictures = [Picture("detected-boxes", "Boxes that MLSP detected", sheet, caption)]
    if mistaken := list(filter(figures.has_mistake, outcomes)):
        caption = (
            f"From the {len(mistaken)} of {len(outcomes)} test images with a mistake. The data "
            "leaves some platelets unboxed, and finding one counts as wrong."
        )
        sheet = figures.detected_boxes(mistaken, rows=2)
        pictures.append(Picture("detection-mistakes", "Where MLSP went wrong", sheet, caption))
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


def _beside(
    ours: dict[str, float], published: dict[str, float], keys: Iterable[str]
) -> dict[str, float]:
    row = {}
    for key in keys:
        row[_MEASURES[key]] = ours[key]
        row[f"{_MEASURES[key]} (paper)"] = published.get(key, math.nan)
    return row


def _frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows).round(3)
