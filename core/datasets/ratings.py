"""Real people's ratings of pictures, for benchmarks. The London faces are never shown or ranked."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from subsetlab.core.datasets.bundles import find_data_set, read_data_set
from subsetlab.core.datasets.sources import find_images
from subsetlab.core.errors import InputError
from subsetlab.core.features.embedding import embed_files
from subsetlab.core.paths import cache_home
from subsetlab.core.types import FloatArray, Progress, no_progress


class Source(NamedTuple):
    title: str
    folder: str  # of the rated pictures
    credit: str


SOURCES = {
    "london": Source(
        "London",
        "neutral",
        "Faces: DeBruine and Jones (2017), Face Research Lab London Set, rated by their "
        "participants (CC BY 4.0).",
    ),
    "oasis": Source(
        "OASIS",
        "images",
        "Photographs: Kurdi, Lozano and Banaji (2017), OASIS. Ratings: Brielmann and Pelli (2019), "
        "by their participants.",
    ),
}
_COLUMNS = ["rater", "item", "rating"]


class Ratings(NamedTuple):
    features: FloatArray  # a row for each picture
    ratings: FloatArray  # by rater and picture; NaN where there is none


def load_ratings(
    data: Path, name: str, features: str = "dinov2", progress: Progress = no_progress
) -> Ratings:
    """The features and ratings of one of ``SOURCES``, from its archive or folder in ``data``."""
    files, folder = read_data_set(data, name), SOURCES[name].folder
    tables = [content for path, content in files.items() if path.name == "ratings.csv"]
    if not tables:
        raise InputError(f"{name} has no ratings.csv.")
    table = _read_ratings(tables[0], f"{name}'s ratings.csv")
    found = find_images(find_data_set(data, name), cache_home() / "unpacked").files
    paths = {file.path.stem: file.path for file in found if file.path.parent.name == folder}
    if missing := [item for item in table.columns if item not in paths]:
        raise InputError(f"{name} has ratings of {missing[0]!r}, but no such picture in {folder}/.")
    pictures = [paths[item] for item in table.columns]
    return Ratings(embed_files(pictures, features, progress).astype(float), table.to_numpy(float))


def _read_ratings(content: bytes, title: str) -> pd.DataFrame:
    """The published table of rater, item and rating, with a row per rater and a column per item."""
    try:
        table = pd.read_csv(io.BytesIO(content), usecols=_COLUMNS, dtype={"rating": float})
        table = table.dropna(how="all")
        if table.empty or table.isna().any(axis=None) or np.isinf(table["rating"]).any():
            raise ValueError("a rater, an item or a rating is missing")
        return table.pivot(index="rater", columns="item", values="rating")
    except ValueError as error:
        raise InputError(
            f"{title} must be as published, with commas between rater, item and rating: {error}."
        ) from error
