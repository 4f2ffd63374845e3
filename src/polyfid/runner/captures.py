"""What a regex captures of a solver's numbers, and what it would miss."""

import re
from collections.abc import Iterator

from polyfid.files.tables.spellings import NOT_FINITE, PLAIN, is_number
from polyfid.runner.record import RunFailed

_REST_OF_NUMBER = re.compile(r"[ed][-+]?\d|[ed][-+]?$|\.\d|\.?#[iqs]|\.[ed][-+]?\d", re.IGNORECASE | re.MULTILINE)
_BARE_EXPONENT = re.compile(r"[-+]\d{3}(?![\d.])")
_START_OF_NUMBER = re.compile(r"[\d.][ed][-+]?\Z|(?<![.a-z])\.\Z", re.IGNORECASE)
_SIGN = re.compile(r"(?:\A|\W|\.\d+|[ed][-+]\d+)[-−]\Z", re.IGNORECASE)

# What a pattern for digits passes over, so that an earlier value would be taken for the last; each with an example.
_PASSED_OVER = {
    "NaN": rf"(?<![\w.])(?:{NOT_FINITE})(?!\w)",
    "-{}": rf"(?<![\w.-])(?=-){PLAIN}",
    "1.0-100": r"(?<![\w.])[-+]?\d?\.\d+(?:[-+]\d{3}(?![\d.])|d[-+]?\d+)",
}
_SKIPS = re.compile(r"\.[*+]|\\D|\[\^")
_STARS = re.compile(r"\*(?<!\*\*)\*{2,24}(?!\*)")
_CUT_SHORT = re.compile(r"(?:(?<![\w.])[-+.\d][-+.\deE]*|(?<=[=: ]))\Z")


def captures(pattern: re.Pattern[str], text: str) -> list[tuple[str, ...]]:
    """The groups of each match, and of each place that would match but for what stands in place of its number."""
    matches = list(pattern.finditer(text))
    if not matches:
        raise RunFailed(f"nothing matches '{pattern.pattern}'")
    groups = range(min(1, pattern.groups), pattern.groups + 1)
    found = list(zip(*([_whole(match, group) for match in matches] for group in groups), strict=True))
    if missed := list(_passed_over(matches[-1])):
        ends = [match.start(groups[-1]) + len((match[groups[-1]] or "").rstrip()) for match in matches]
        by_end = {suspect.end(): cells for suspect, cells in missed} | dict(zip(ends, found, strict=True))
        return [by_end[end] for end in sorted(by_end)]
    return found


def _whole(match: re.Match[str], group: int) -> str:
    """A group's text, unless it is only part of a number."""
    cell = (match[group] or "").strip()
    text, regex, (start, end) = match.string, match.re.pattern, match.span(group)
    if (text[start - 1 : start] in " \t\n=" and text[end : end + 1] in " \t\n") or not is_number(cell):
        return cell
    start = text.index(cell, start)
    end = start + len(cell)
    before, after = text[max(start - 30, 0) : start], text[end : end + 5]
    unsigned = cell[0] not in "+-−"
    # Fields of a fixed width may touch.
    touches = ".{" not in regex and ((unsigned and before[-1:].isdigit()) or after[:1].isdigit())
    has_comma = "," not in regex and "." not in cell and re.match(r",\d", after)
    loses_sign = unsigned and _SIGN.search(before) and "-(" not in regex
    is_tail = (cell.isdigit() or not unsigned) and _START_OF_NUMBER.search(before) and "." not in cell
    is_exponent = _BARE_EXPONENT.search(before[-1:] * unsigned + cell) and re.search(r"\.\d+[-+]?\Z", before)
    is_head = _REST_OF_NUMBER.match(text, end) or (re.search(r"\.\d+$", cell) and _BARE_EXPONENT.match(after))
    if touches or has_comma or loses_sign or is_tail or is_exponent or is_head:
        raise RunFailed(
            f'the regex captures only "{cell}" of "{(before[-4:] + cell + after).strip()}". '
            r"Capture the whole number, as (\S+) does"
        )
    return cell


def _passed_over(last: re.Match[str]) -> Iterator[tuple[re.Match[str], tuple[str, ...]]]:
    """Found by putting a number that did match in the place of each suspect, and matching again."""
    pattern, text, group = last.re, last.string, last.re.groups
    good = (last[group] or "").strip()
    if not group or not is_number(good):
        return

    def is_matched(example: str) -> bool:
        changed = pattern.match(text[last.start() : last.start(group)] + example + text[last.end(group) :][:200])
        return bool(changed and (changed[group] or "").strip() == example)

    kinds = [kind for example, kind in _PASSED_OVER.items() if not is_matched(example.format(good.lstrip("+-")))]
    suspects = [*_STARS.finditer(text), *_CUT_SHORT.finditer(text, max(len(text) - 50, 0))]
    suspects += re.finditer("|".join(kinds), text, re.IGNORECASE) if kinds else ()
    reach = len(last[0]) + 100
    for suspect in suspects:
        left, right = suspect.span()
        line_start = text.rfind("\n", 0, left) + 1
        if "*" in suspect[0] and text[line_start:left].lstrip().startswith("*"):
            continue  # a banner
        if (
            suspect[0].lower() == "inf"
            and re.match(r"[^\n\d]*\d", text[right : right + 40])
            and _SKIPS.search(pattern.pattern)
        ):
            continue  # the name of a norm, which the pattern skips on its way to the number
        before = text[text.rfind("\n", 0, max(left - reach, 0)) + 1 : left]
        after = text[right : text.find("\n", right + reach) + 1 or None] or "\n"
        for filler in (good, f" {good}"):  # stars fill the blanks before a number too
            place = len(before) + len(filler)
            for match in pattern.finditer(before + filler + after):
                if (match[group] or "").strip() == good and place - len(filler) < match.end(group) <= place + 1:
                    yield suspect, (*match.groups()[:-1], suspect[0])
