"""Items with features for a learner to see, and attributes for a simulated user to pick by."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from subsetlab.core.datasets import builtin, cmu
from subsetlab.core.datasets.blocks import block_features
from subsetlab.core.datasets.listing import Listing
from subsetlab.core.errors import InputError
from subsetlab.core.features.embedding import embed_files
from subsetlab.core.types import FloatArray, Progress, no_progress


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Items: their ``features``, of shape (n, d), and an entry for each in the other lists.

    ``groups`` names who is in each picture. Items of one group are never split between training
    and testing.
    """

    features: FloatArray
    attributes: Sequence[Mapping[str, str]]
    groups: Sequence[str | None] = ()
    paths: Sequence[Path] = ()
    credit: str = ""
    kind: str = ""  # of the features, if ``embed`` made them

    def __post_init__(self) -> None:
        if isinstance(self.attributes, pd.DataFrame):
            object.__setattr__(self, "attributes", self.attributes.to_dict("records"))
        object.__setattr__(self, "features", np.asarray(self.features))
        object.__setattr__(self, "groups", list(self.groups) or [None] * len(self.attributes))
        if self.features.ndim != 2 or not len(self) == len(self.attributes) == len(self.groups):
            raise InputError("Give one row of features, of attributes and of groups for each item.")

    def __len__(self) -> int:
        return len(self.features)

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} items with {self.features.shape[1]:,} features>"

    def to_frame(self, rows: Sequence[int] | None = None) -> pd.DataFrame:
        """The attributes of these rows, or of all, indexed by row."""
        rows = range(len(self)) if rows is None else rows
        return pd.DataFrame([self.attributes[row] for row in rows], index=list(rows))


def load_faces(features: str = "classic") -> Dataset:
    """640 drawn faces of 20 people, with the attributes pose, expression, eyes and lighting.

    ``features`` is any kind that ``embed`` takes. The app's are "classic+siglip2", which ship.
    """
    return from_listing(builtin.drawn_faces(), features)


def load_blocks(features: str | None = None) -> Dataset:
    """360 drawn blocks. Their size, sides, colour and bin are also their features, by default."""
    return from_listing(builtin.drawn_blocks(), features)


def load_cmu_faces(path: str | os.PathLike[str] | None = None, features: str = "dinov2") -> Dataset:
    """Tom Mitchell's 624 photographs, from their archive or folder, or else downloaded once."""
    source = Path(path).expanduser() if path else cmu.download_cmu()
    return from_listing(cmu.load_cmu(source), features)


def from_listing(
    listing: Listing, features: str | None, progress: Progress = no_progress
) -> Dataset:
    """The listed images with this kind of features; with None, blocks with their attributes."""
    paths, attributes = [f.path for f in listing.files], [f.attributes for f in listing.files]
    if features is None:
        matrix = block_features(attributes).astype(float)
    else:
        matrix = embed_files(paths, features, progress)
    groups = [file.group for file in listing.files]
    return Dataset(matrix, attributes, groups, paths, listing.credit, features or "")
