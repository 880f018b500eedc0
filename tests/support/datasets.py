"""Faces as attributes alone, for tests that need no pictures."""

from itertools import product

POSES = ("straight", "left", "right", "up")
EXPRESSIONS = ("neutral", "happy", "sad", "angry")
EYES = ("open", "sunglasses")


def face(pose="straight", expression="neutral", eyes="open"):
    return {"pose": pose, "expression": expression, "eyes": eyes}


def every_face(n_people=20):
    """The attributes and the person of every combination, for each person."""
    combinations = list(product(range(n_people), POSES, EXPRESSIONS, EYES))
    return [face(*rest) for _, *rest in combinations], [f"p{who:02}" for who, *_ in combinations]
