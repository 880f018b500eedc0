"""What a person can set, with the defaults."""

from dataclasses import dataclass

MIN_GRID, MAX_GRID = 6, 100
MAX_PROMPT = 200


@dataclass(frozen=True)
class Settings:
    looking_for: str = ""
    grid_size: int = 24
    features: str = "auto"
    learner: str = "automatic"
    C: float | None = None  # None: chosen automatically
    sampler: str = "random"
    check_grids: bool = True
    show_predictions: bool = True
    seed: int = 0
