"""Results that a pattern for numbers passes over, because the solver printed NaN or Inf in their place."""

import re
from collections.abc import Sequence

from polyfid.runner.record import RunFailed

_NOT_FINITE = re.compile(
    r"[-+]?(?:(?<![A-Za-z_])(?:[qs]?nanq?(?:\(\w*\))?|inf(?:inity)?)(?![A-Za-z_])|1\.#[A-Z]+\d*)"
    # Fortran's stars, but not a rule or a banner of them.
    r"|(?<=[=:])(?P<space>[ \t]*)\*{3,}(?!\*|.*\*\*\*)",
    re.IGNORECASE,
)


def refuse_passed_over(regex: str, text: str, cells: Sequence[str], used: slice) -> None:
    """Fail if, among the ``used`` matches, one would stand where there is no finite number.

    ``cells`` are what the pattern captures. One is put in each such place, to see whether the pattern then matches.
    """
    places: dict[int, str] = {}
    shift, number = 0, cells[-1]

    def stand_in(found: re.Match[str]) -> str:
        nonlocal shift
        space = found["space"] or ""
        places[found.start() + shift + len(space) + len(number)] = found[0].strip()
        shift += len(space) + len(number) - len(found[0])
        return space + number

    # Most logs have none of these, and a plain search is far quicker.
    lowered = text.lower()
    if any(sign in lowered for sign in ("nan", "inf", "1.#", "***")):
        mended = _NOT_FINITE.sub(stand_in, text)
        matches = list(re.finditer(regex, mended, re.MULTILINE)) if places else []
        for found in matches[used]:
            word = places.get(found.end(found.re.groups))
            # A pattern that skips words also skips the name of the inf norm, and rightly.
            if word and (len(matches) > len(cells) or word.lstrip("-").lower() not in ("inf", "infinity")):
                raise RunFailed(f'"{word}" is not a finite number')
