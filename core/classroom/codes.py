"""Random identifiers: typed codes, browsers' tokens, and pseudonyms."""

import hashlib
import hmac
import re
import secrets
import unicodedata
from collections.abc import Collection
from itertools import product

# No vowels, so no words; and nothing that looks like something else from the back row.
ALPHABET = "CDFHJKMNPRTVWXY34679"
JOIN_CODE_LENGTH, SECRET_LENGTH, PERSONAL_CODE_LENGTH = 6, 12, 8
_TOKEN = re.compile(r"[0-9a-f]{64}")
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


def new_code(length: int) -> str:
    return "".join(secrets.choice(ALPHABET) for _ in range(length))


def personal_code(key: str) -> str:
    """The code with which a participant moves on from the browser that has this key."""
    letters = hashlib.sha256(f"personal {key}".encode()).digest()[:PERSONAL_CODE_LENGTH]
    return "".join(ALPHABET[letter % len(ALPHABET)] for letter in letters)


def grouped(code: str, size: int, between: str) -> str:
    return between.join(code[start : start + size] for start in range(0, len(code), size))


def matches(typed: str, code: str) -> bool:
    """Whether the code was typed, ignoring case, spaces and dashes. Compared in constant time."""
    letters = filter(str.isalnum, unicodedata.normalize("NFKC", typed[:200]).upper())
    return hmac.compare_digest("".join(letters).encode(), code.replace("-", "").encode())


def new_token() -> str:
    return secrets.token_hex(32)


def is_token(text: object) -> bool:
    return isinstance(text, str) and _TOKEN.fullmatch(text) is not None


def digest(token: str) -> str:
    """What the server keeps of a token, so that its files let nobody in."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def new_pseudonym(taken: Collection[str]) -> str:
    """An unused name such as "Polar Kettle". Once all are taken, a number is added."""
    lap = len(taken) // (len(_KINDS) * len(_THINGS))
    suffix = f" {lap + 1}" if lap else ""
    names = (f"{kind} {thing}{suffix}" for kind, thing in product(_KINDS, _THINGS))
    return secrets.choice([name for name in names if name not in taken])
