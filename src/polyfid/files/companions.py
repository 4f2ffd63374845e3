"""Columns that go with an output: its derivatives by the inputs, and its noise."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from polyfid.errors import PolyfidError
from polyfid.files.tables.table import Table
from polyfid.notation import find_derivatives, find_noises

_ANGLE = re.compile(r"(?:[\[(/]|\bper\b|^)\s*(rad|deg|°)[a-z]*(?:\^?-1)?\s*(?:[\])]|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Companions:
    """By the table's own names."""

    gradients: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Each column's output and input."""
    noise: Mapping[str, tuple[str, bool]] = field(default_factory=dict)
    """Each column's output, and whether it holds variances."""

    @property
    def columns(self) -> list[str]:
        return [*self.gradients, *self.noise]


def find_companions(
    table: Table, candidates: Collection[str], outputs: Sequence[str], inputs: Sequence[str]
) -> Companions:
    """Those among ``candidates`` whose names say so."""
    wanted = {*candidates, *outputs}
    try:
        gradients = find_derivatives(candidates, outputs, inputs)
    except PolyfidError as error:
        raise PolyfidError(f"{table.source}: {error}") from None
    noise = find_noises([name for name in table.frame if name in wanted], outputs)
    noise = {name: what for name, what in noise.items() if name in candidates and _may_be_noise(table, name)}
    return Companions(gradients, noise)


def _may_be_noise(table: Table, name: str) -> bool:
    """A column called error may as well hold a signed difference, a flag or a message."""
    if "err" not in name.lower() or "stderr" in name.lower():
        return True
    values = table.frame[name].dropna()
    return values.dtype.kind == "f" and bool((values >= 0).all() and (values % 1).any())


def require_unambiguous(table: Table, companions: Companions) -> None:
    """Refuse two columns for one thing, and a derivative per radian of an angle in degrees, or the reverse."""
    seen: dict[object, str] = {}
    for name, what in (*companions.gradients.items(), *((name, own[0]) for name, own in companions.noise.items())):
        if (first := seen.setdefault(what, name)) != name:
            meaning = f'the noise of "{what}"' if isinstance(what, str) else "the same derivative"
            raise PolyfidError(f'{table.source}: "{first}" and "{name}" both give {meaning}. Use --ignore on one.')
    for name, (output, input_) in companions.gradients.items():
        own, theirs = _angular_unit(table, name), _angular_unit(table, input_)
        if own and theirs and own != theirs and not _angular_unit(table, output):
            raise PolyfidError(
                f'{table.source}, column "{name}" is per {own}, but "{input_}" is in {theirs}s. '
                f"{'Divide' if own == 'radian' else 'Multiply'} the column by 57.29578, and correct its unit."
            )


def _angular_unit(table: Table, name: str) -> str:
    found = _ANGLE.search(table.units.get(name) or name)
    return "" if found is None else "radian" if found[1].lower() == "rad" else "degree"
