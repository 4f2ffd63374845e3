"""Keeping text in a CSV file from being run as a formula by a spreadsheet."""

import re

# Text that already starts with apostrophes gets one more, so that unguarding is exact.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def guard(text: str) -> str:
    """``text``, behind an apostrophe if a spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    """The inverse of ``guard``."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
