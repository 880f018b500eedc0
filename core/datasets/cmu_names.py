"""Recognising the CMU Face Images by their file names."""

import re
from dataclasses import replace

from subsetlab.core.datasets.listing import Listing, Rejected, SourceFile

CREDIT = (
    "CMU Face Images: Tom Mitchell, Carnegie Mellon University. UCI Machine Learning Repository, "
    "data set 124. Free for educational use, with attribution."
)

_NAME = re.compile(
    r"(?P<person>[a-z0-9]+)_(?P<pose>straight|left|right|up)"
    r"_(?P<expression>neutral|happy|sad|angry)_(?P<eyes>open|sunglasses)"
    r"(?:_(?P<scale>[24]))?\.(?P<suffix>pgm|bad)"
)
_ATTRIBUTES = ("pose", "expression", "eyes")
_SHARE_OF_FILES = 0.9
# The suffix of a file's name gives its scale: 1 is 128×120, 2 is 64×60, 4 is 32×30.
SCALES = {"full": (1, 2, 4), "quarter": (4, 2, 1)}


def as_cmu(found: Listing, resolution: str = "full") -> Listing | None:
    """The listing with one file per photograph, or None if these are not the CMU faces."""
    preferred = SCALES[resolution]
    candidates: dict[tuple[str, ...], list[tuple[int, SourceFile]]] = {}
    others = []
    for file in found.files:
        match = _NAME.fullmatch(file.name.rpartition("/")[2].lower())
        if match is None:
            others.append(Rejected(file.name, "it is not one of the CMU photographs"))
        elif match["suffix"] == "pgm":  # the data set marks its spoilt shots as .bad
            attributes = {name: match[name] for name in _ATTRIBUTES}
            rank = preferred.index(int(match["scale"] or 1))
            candidates.setdefault((match["person"], *attributes.values()), []).append(
                (rank, replace(file, group=match["person"], attributes=attributes))
            )
    if not candidates or len(found.files) - len(others) < _SHARE_OF_FILES * len(found.files):
        return None
    files = [min(candidates[key], key=lambda pair: pair[0])[1] for key in sorted(candidates)]
    # An old-style copy beside a readable one is no loss.
    rejected = [item for item in found.rejected if not item.name.lower().endswith(".tar.z")]
    return Listing(found.root, files, rejected + others, "cmu", CREDIT)
