"""Telling a run whose label starts with a comment mark, such as ``#4``, from a run that is commented out."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from polyfid.errors import PolyfidError
from polyfid.files.tables.cells import Declared, declared_labels
from polyfid.files.tables.layout import Layout
from polyfid.files.tables.lines import Row, split_line
from polyfid.files.tables.spellings import is_number


def with_marked_labels(
    rows: Callable[[], Iterator[Row]], layout: Layout, separator: str, source: str, categories: Declared
) -> Iterator[Row]:
    """``rows()``, in which those with such a label are no longer comments."""
    name = layout.names[0] if layout.names else "column1"
    known = declared_labels(categories, name)
    numeric = [j for j in layout.numeric if j]
    could_be_labels = known is not None or 0 not in layout.numeric

    @cache
    def others() -> tuple[set[str], set[str]]:
        labels = {row.cells[0] for row in rows() if not row.commented and row.line >= layout.first_line}
        return labels | set(known or ()), set(map(_series, labels))

    for row in rows():
        in_body = row.line >= layout.first_line or not layout.names
        if row.commented and could_be_labels and in_body and not row.text[:1].isspace() and "=" not in row.text:
            run = Row(row.line, split_line(row.commented + row.text, separator), row.commented + row.text)
            label = run.cells[0]
            bare = label.removeprefix(row.commented.strip())
            if Layout(0, layout.width, numeric).fits(run):
                is_new = bare not in others()[0]
                is_alike = _series(bare) in others()[1]
                declared = known is not None and not known
                if label in (known or ()) or (is_new and not is_alike and (declared or bare[:1].isdigit())):
                    row = run
                elif is_new and (not is_alike or (declared and is_number(bare))):
                    raise PolyfidError(
                        f'{source}, line {row.line}: "{label}" may be a label in column "{name}", or start a comment. '
                        f'Put quotes round a label, or a space after the "{row.commented.strip()}" of a comment.'
                    )
        yield row


def _series(label: str) -> str:
    """What run7 and run12 have in common."""
    return re.sub(r"\d+(?:\.\d+)?", "0", label)
