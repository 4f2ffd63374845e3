"""Columns that say whether each run succeeded."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.files.run_labels import is_whole, plain_name
from polyfid.files.tables.table import Table
from polyfid.names import quoted

_OF_RUN = "(?:run|job|solver?|sim(?:ulation)?|is|has)?"
_YES_IS_GOOD = re.compile(
    rf"{_OF_RUN}(?:converged|convergence|success(?:ful)?|succeeded|ok|completed|finished)(?:flag)?"
)
_ZERO_IS_GOOD = re.compile(
    rf"{_OF_RUN}(?:(?:exit|return|ret|err(?:or)?|fail(?:ure)?)code|exitstatus|rc|ierr|errno|diverged|crashed|errorflag)"
)
# A part that fails is a result, and MATLAB's exit flag is 1 where a shell's is 0.
_UNCLEAR = re.compile(rf"{_OF_RUN}(?:status(?:code|flag)?|(?:exit|fail(?:ure)?)?flag|fail(?:ed|ure)?|valid|outcome)")
_GOOD = re.compile(r"ok(?:ay)?|done|good|success(?:ful)?|succeeded|converged|completed?|finished|solved|uptodate")
_BAD = re.compile(
    r"fail(?:ed|ure)?|error|diverged|divergence|crash(?:ed)?|(?:not|non|un)converged|noconvergence|timed?out|aborted"
    r"|killed|cancell?ed|incomplete|outdated|replaced|outofdate|running|pending|maxiter(?:ations)?"
)
_SWITCH = {"true": 1, "yes": 1, "y": 1, "t": 1, "false": 0, "no": 0, "n": 0, "f": 0}


def is_status(table: Table, name: str) -> bool:
    """Whether the column's name, or the words in it, tell how the runs ended."""
    key = plain_name(name)
    if any(pattern.fullmatch(key) for pattern in (_YES_IS_GOOD, _ZERO_IS_GOOD, _UNCLEAR)):
        return table.frame[name].dtype.kind != "f" or (is_whole(table.frame[name]) and table.frame[name].nunique() < 20)
    if name not in table.text_columns:
        return False
    words = [plain_name(word) for word in table.frame[name].dropna().unique()[:20]]
    return any(map(_BAD.fullmatch, words)) and all(_GOOD.fullmatch(word) or _BAD.fullmatch(word) for word in words)


def failed_runs(table: Table, candidates: Iterable[str], has_results: pd.Series) -> Array:
    """The runs that have results although a status among the ``candidates`` columns says that they failed."""
    failed = np.zeros(len(table.frame), bool)
    for name in [name for name in candidates if is_status(table, name)]:
        column = table.frame[name]
        values = column[has_results].dropna().unique()
        if len(values) < 2 and not any(_went_well(name, value) is False for value in values):
            continue
        verdicts = {value: _went_well(name, value) for value in values}
        if len(values) == 1 and column[has_results].notna().all():
            continue  # some solvers exit 1 from every run
        if None in verdicts.values() or (len(values) > 1 and not any(verdicts.values())):
            shown = quoted(f"{value:g}" if isinstance(value, float) else value for value in values)
            raise PolyfidError(
                f'{table.source}, column "{name}" looks like the status of the runs, and has {shown} in runs with '
                f'results. Empty the outputs of the runs that failed. To use them all, add --ignore "{name}" or '
                "remove the column; if it is an input, name the inputs with --input."
            )
        failed |= (column.isin([value for value, good in verdicts.items() if not good]) & has_results).to_numpy()
    return failed


def _went_well(name: str, value: str | float) -> bool | None:
    key, word = plain_name(name), plain_name(str(value))
    if _GOOD.fullmatch(word) or _BAD.fullmatch(word):
        return bool(_GOOD.fullmatch(word))
    code = value if isinstance(value, float) else _SWITCH.get(word, int(word) if word.isdecimal() else None)
    if _YES_IS_GOOD.fullmatch(key) and code in (0, 1):
        return code == 1
    return code == 0 if _ZERO_IS_GOOD.fullmatch(key) and code is not None else None
