"""Items to experiment on, and simulated users who pick among them."""

from types import MappingProxyType as _ReadOnly

from subsetlab.core.cycle import simulation as _simulation
from subsetlab.core.cycle.simulation import make_choices
from subsetlab.core.datasets.dataset import Dataset, load_blocks, load_cmu_faces, load_faces
from subsetlab.core.datasets.rules import compose_rule

__all__ = [
    "USERS",
    "Dataset",
    "compose_rule",
    "load_blocks",
    "load_cmu_faces",
    "load_faces",
    "make_choices",
]

# What each simulated user picks, by the name that ``simulate`` and ``make_choices`` take.
USERS = _ReadOnly({name: rule.description for name, rule in _simulation.RULES.items()})
