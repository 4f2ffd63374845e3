"""A table that holds several levels, with a column that names each run's fidelity."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from polyfid.errors import PolyfidError
from polyfid.files.run_labels import plain_name
from polyfid.files.tables.table import Table
from polyfid.names import locate_names, name_key, quoted, suggestion

_SURE = re.compile(
    r"(?:model|sim(?:ulation)?|mesh)?fidelity(?:level|id|index)?|fid|(?:polyfid|run)level"
    r"|(?:is)?(?:high|low|hi|lo)fi(?:delity)?|is[hl]f"
)
_LEVEL = re.compile(r"(?:mesh|grid|refinement|model)?(?:level|lvl)")
_MESH = re.compile(
    r"(?:mesh|grid)(?:size|id|name|type|density|quality|resolution|refinement)?|resolution|refinement"
    r"|(?:n|num)?elements|elementsize"
)
_MAYBE = re.compile(
    r"model|solver|source|method|code|tool|accuracy|quality|tier|(?:n|num)?(?:cells|nodes|dofs?)|"
    r"(?:sim(?:ulation)?|run|data)?type"
)
_RANKS = (
    "coarsest|lowest|(?:very|extra)(?:coarse|low)",
    "coarser",
    "lo|low|l|lf|lofi|lowfi|coarse|cheap",
    "medium|med|mid|middle|m|mf|normal|intermediate",
    "hi|high|h|hf|hifi|highfi|fine|expensive",
    "finer",
    "finest|highest|(?:very|extra)(?:fine|high)",
)
_ONLY_FIDELITY = re.compile(r"lf|hf|(?:lo|hi|low|high)fi|cheap\d*|expensive|.+fidelity")
_METHOD = re.compile(r"panel|vlm|xfoil|euler|u?rans|les|dns|cfd|fe[am]|rom|analytic(?:al)?|experiment(?:al)?")
_MOST_LEVELS = 8


def fidelity_column(table: Table, candidates: Collection[str], *, sure: bool = False) -> str | None:
    """The column that seems to name the fidelity. With ``sure``, only one that can hardly be anything else."""
    found = [name for name in candidates if _is_named(name) and table.frame[name].nunique() > 1]
    found = [name for name in found if _SURE.fullmatch(plain_name(name))] or (
        [] if sure else [name for name in found if _has_levels(table.frame[name])]
    )
    found += [name for name in candidates if name in table.text_columns and _has_level_names(table, name, sure)]
    return found[0] if found else None


def is_single_level(table: Table, name: str) -> bool:
    """Whether the column gives the one level of all the table's runs."""
    return _is_named(name) and not _MAYBE.fullmatch(plain_name(name)) and table.frame[name].nunique() == 1


def split_levels(table: Table, name: str, order: Sequence[str], *, declared: bool) -> list[Table]:
    """A table for each level, cheapest first, without the column ``name``. ``declared`` says that the user named it."""
    labels = level_labels(table, name)
    if labels.isna().any():
        raise PolyfidError(f"{table.cell(int(labels.isna().argmax()), name)} is empty. Give each run its level.")
    counts = labels.value_counts(sort=False)
    known = list(counts.index)
    if order:
        places = locate_names(order, known)
        if None in places:
            absent = order[places.index(None)]
            raise PolyfidError(f'{table.source}, column "{name}" has no level "{absent}". {suggestion(absent, known)}')
        if len(set(places)) < len(places):
            raise PolyfidError("--levels names a level twice. Name each once, cheapest first.")
        order = [known[place] for place in places if place is not None]
    elif not (order := _plain_order(table.frame[name], counts, declared)):
        guess = ",".join(counts.sort_values(ascending=False, kind="stable").index[:_MOST_LEVELS])
        raise PolyfidError(
            f'{table.source}, column "{name}" may name the fidelity of each run: {quoted(known)}. If so, give the '
            f'levels cheapest first, as in --fidelity "{name}" --levels "{guess}". If it is an input, name it with '
            "--category, --input or --inputs; or leave it out with --ignore."
        )
    whole = replace(table, frame=table.frame.drop(columns=name))
    parts = [whole.take(np.flatnonzero(labels == level)) for level in order]
    return [
        replace(part, source=f"{table.source} ({name} {level})", level=level)
        for part, level in zip(parts, order, strict=True)
    ]


def level_labels(table: Table, name: str) -> pd.Series:
    """The column as text, in which Low and low are one level."""
    column = table.frame[name]
    spellings: dict[str, str] = {}
    texts = {value: str(value).removesuffix(".0") for value in column.dropna().unique()}
    return column.map({value: spellings.setdefault(name_key(text), text) for value, text in texts.items()})


def _is_named(name: str) -> bool:
    key = plain_name(name)
    return any(pattern.fullmatch(key) for pattern in (_SURE, _LEVEL, _MESH, _MAYBE))


def _has_levels(column: pd.Series) -> bool:
    counts = column.value_counts()
    if len(counts) > _MOST_LEVELS or 2 * len(counts) > len(column):
        return False
    if not _MAYBE.fullmatch(plain_name(str(column.name))) or _ranked(counts.index):
        return True
    # A turbulence model that is an input has about as many runs as the others.
    return counts.max() >= 2.5 * counts.min() or all(_METHOD.fullmatch(plain_name(str(each))) for each in counts.index)


def _has_level_names(table: Table, name: str, sure: bool) -> bool:
    counts = table.frame[name].value_counts()
    if not 1 < len(counts) <= _MOST_LEVELS or not (order := _ranked(counts.index)):
        return False
    if any(_ONLY_FIDELITY.fullmatch(plain_name(level)) for level in order):
        return True
    # A load may be low or high too, and sand coarse or fine.
    return not sure and ("coarse" in plain_name(order[0]) or counts[order[0]] >= 2 * counts[order[-1]])


def _ranked(levels: Collection[str | float]) -> list[str]:
    """The levels from the cheapest, if their names say so."""
    ranks = {}
    for level in map(str, levels):
        parts = re.fullmatch(r"(.*?)(?:fidelity|mesh|grid|res(?:olution)?)?(\d*)", plain_name(level))
        if parts and (rank := [k for k, words in enumerate(_RANKS) if re.fullmatch(words, parts[1])]):
            ranks[rank[0], int(parts[2] or 0)] = level
    return [ranks[rank] for rank in sorted(ranks)] if len(ranks) == len(levels) else []


def _plain_order(column: pd.Series, counts: pd.Series, declared: bool) -> list[str]:
    """The levels from the cheapest, or none if there is any doubt."""
    key = plain_name(str(column.name))
    counts_levels = bool(_SURE.fullmatch(key) or _LEVEL.fullmatch(key))
    if len(counts) == 1:
        return list(counts.index)
    if order := _ranked(counts.index):
        says_so = any(_ONLY_FIDELITY.fullmatch(plain_name(level)) for level in order)
        return order if declared or says_so or _is_named(str(column.name)) else []
    numbered = [
        re.fullmatch(r"(?:l|level|lvl|f|fidelity)?[ _]?(\d+(?:\.\d+)?)", name_key(level)) for level in counts.index
    ]
    if counts_levels and len(counts) <= _MOST_LEVELS and all(numbered):
        # Some count from the finest level, so the numbers of runs must agree.
        rising = counts.iloc[np.argsort([float(found[1]) for found in numbered if found])]
        if (np.diff(rising) < 0).all() and rising.iloc[0] >= 1.5 * rising.iloc[-1]:
            return list(rising.index)
    return []
