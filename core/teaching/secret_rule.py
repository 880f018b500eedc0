"""The finale: the class picks by a rule that it keeps secret, and the app tries to name it."""

from pathlib import Path
from typing import NamedTuple

from subsetlab.core.cycle.naming import Taste, name_picks
from subsetlab.core.cycle.record import OFF
from subsetlab.core.datasets.rules import phrase
from subsetlab.core.teaching.faces import Faces
from subsetlab.core.teaching.projector import Projector

GRID_SIZE, ENOUGH_GRIDS = 24, 3
_QUESTION = "Pick by your secret rule"
# A pose is named from the sitter's side, and a class sees it from the other.
_AS_SEEN = {
    ("pose", "left"): "looking to our right",
    ("pose", "right"): "looking to our left",
    ("pose", "up"): "looking up",
    ("pose", "straight"): "facing the camera",
}


class Trait(NamedTuple):
    """Something that a face was drawn with, and the shares of picks and of others that have it."""

    words: str
    picked: float
    passed_over: float


class SecretRule:
    """The picks made by the secret rule, stored at ``path``. Its grids show no predictions."""

    def __init__(self, path: Path | None, faces: Faces) -> None:
        self._faces = faces
        settings = {"learner": OFF, "grid_size": GRID_SIZE, "looking_for": _QUESTION, "seed": 1}
        self.projector = Projector(path, faces.collection, None, **settings)

    @property
    def grids(self) -> int:
        return len(self.projector.journal.answered())

    def taste(self) -> Taste:
        """The name that the Label page would give these picks."""
        return name_picks(self._faces.features, self.projector.run().examples)

    def faces(self, picked: bool) -> list[int]:
        """The rows that were picked, or those passed over, each as often as it was."""
        examples = self.projector.run().examples
        return [row for one in examples for row in one.shown if (row in one.picked) == picked]

    def traits(self) -> list[Trait]:
        """Every trait, the most over-represented among the picks first. No model sees them."""
        faces, sides = self._faces, (self.faces(True), self.faces(False))
        found = [
            Trait(
                _AS_SEEN.get(pair) or phrase(*pair),
                *(len(faces.having(rows, dict([pair]))) / max(len(rows), 1) for rows in sides),
            )
            for pair in faces.traits
        ]
        return sorted(found, key=lambda trait: trait.passed_over - trait.picked)
