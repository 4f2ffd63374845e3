"""Settings such as ``Mach = 0.3``, as comments and titles state them."""

import re
from typing import NamedTuple

from polyfid.files.tables.lines import NAMES_PREFIX, Row
from polyfid.files.tables.spellings import is_number, is_unit

_NAME = r"[^\W\d][\w.'/-]*(?: [^\W\d][\w.'/-]*){0,4}?(?: ?[\[(][^\[\]()=]{1,12}[\])])?"
_VALUE = r"[-+−]?(?:\d+(?:[.,]\d+|\.)?|\.\d+)(?:[eEdD][-+]?\d+)?(?![-:/.]?\d)"
_PAIR = re.compile(
    rf"(?<![\w.])(?P<name>{_NAME})(?:\s*(?P<sign>[=:])[\s,;]*|[\s,;]+)(?:(?P<number>{_VALUE})"
    r"(?: ?(?P<unit>[\[(]?(?:[^\W\d]|[°%])[\w°/^*·%-]*[\])]?)(?=$|[\s,;)])(?!\s*=))?"
    r'|(?(sign)(?:"(?P<quoted>[^"]*)"|(?P<label>\w[\w.+-]*(?: [\w.+-]+){0,2}?)(?=\s*(?:$|[,;|(]|\s\S+\s*=)))|(?!)))'
)
_LEAD_IN = re.compile(r"^.*\b(?:for|at|with|and) ", re.IGNORECASE)
_SPACED_EXPONENT = re.compile(r"(?<=\d) e ?(-?\d)")  # XFOIL's "Re = 1.000 e 6"
_LONGEST = 500


class Setting(NamedTuple):
    value: str
    unit: str


def settings_in(text: str) -> tuple[dict[str, Setting], str]:
    """The settings that a line states, and the rest of the line."""
    text = _SPACED_EXPONENT.sub(r"e\1", text[:_LONGEST]).strip().rstrip(",;")
    settings, rest, start = {}, [], 0
    while found := _PAIR.search(text, start):
        name, end, unit = _LEAD_IN.sub("", found["name"]), found.end(), found["unit"] or ""
        # In "Mach 0.3 Re 1e6", Re is no unit; in "R = 10k", k is one.
        if unit and not is_unit(unit) and text[found.start("unit") - 1] == " ":
            end, unit = found.end("number"), ""
        if not found["sign"]:
            name = name if name[-1] in ")]" else name.rpartition(" ")[2]
        settings[name] = Setting(found["number"] or found["quoted"] or found["label"] or "", unit.strip("[]()"))
        rest.append(text[start : found.start()])
        start = end
    return settings, " ".join([*rest, text[start:]]).strip(" ,;|:")


def is_setting(row: Row) -> bool:
    """Whether the line only states settings. A run may have a label such as ``alpha=5``, but has numbers besides."""
    if ("=" not in row.text and not row.commented) or NAMES_PREFIX.match(row.text):
        return False
    settings, rest = settings_in(row.text)
    if row.commented:
        return bool(settings) and not rest
    stated = {setting.value for setting in settings.values()}
    others = [cell for cell in row.cells if is_number(cell) and cell not in stated]
    return bool(settings) and not others and not any(map(is_number, re.split(r"[\s,;|]+", rest)))
