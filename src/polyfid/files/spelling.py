"""Pointing from a name that is not known to the one that was probably meant."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(name: str, known: Iterable[str], *, cutoff: float = 0.6) -> str | None:
    """The known name most like ``name``, whatever its case, if any is at least ``cutoff`` alike."""
    folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name.casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def listed(names: Iterable[object], *, most: int = 12) -> str:
    """Quoted names with commas between, cut short when there are many."""
    quoted = [f'"{name}"' for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that gives the nearest known name or, when none is near, the choices."""
    choices = list(known)
    if match := nearest(name, choices):
        return f'Did you mean "{match}"?'
    return f"The choices are {listed(choices, most=16)}." if choices else ""
