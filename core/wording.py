"""Wording that several features share."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(things: Sequence[object], most: int = 5) -> str:
    named = ", ".join(map(str, things[:most]))
    return f"{named} and {len(things) - most:,} more" if len(things) > most else named
