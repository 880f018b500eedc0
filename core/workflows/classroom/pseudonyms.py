"""Names for students that are nobody's name, and say nothing of anybody."""

import secrets
from collections.abc import Collection
from itertools import product

_KINDS = (
    "Alpine", "Arctic", "Bronze", "Cobalt", "Cosmic", "Crimson", "Electric", "Floating", "Folded",
    "Frosted", "Golden", "Hidden", "Lunar", "Magnetic", "Marble", "Nimble", "Orbiting", "Paper",
    "Polar", "Quantum", "Rolling", "Solar", "Spiral", "Tidal", "Turquoise",
)  # fmt: skip
_THINGS = (
    "Abacus", "Anchor", "Balloon", "Beacon", "Bicycle", "Cactus", "Canoe", "Comet", "Compass",
    "Domino", "Glacier", "Kettle", "Kite", "Lantern", "Meteor", "Nebula", "Pebble", "Pendulum",
    "Prism", "Satellite", "Sundial", "Teapot", "Telescope", "Umbrella", "Windmill",
)  # fmt: skip


def new_pseudonym(taken: Collection[str]) -> str:
    names = (f"{kind} {thing}" for kind, thing in product(_KINDS, _THINGS))
    return secrets.choice([name for name in names if name not in taken])
