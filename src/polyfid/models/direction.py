"""A product of powers of the inputs that an output follows, such as a Reynolds number."""

from collections.abc import Sequence
from dataclasses import dataclass

from polyfid.archive.codec import storable

_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


@storable("direction")
@dataclass(frozen=True)
class Direction:
    powers: tuple[float, ...]
    """One for each input; 0 for an input that takes no part."""
    share: float
    """How much of the output's variance it explains."""

    def phrase(self, names: Sequence[str]) -> str:
        """As in "frequency × length² / thickness"."""
        factors = list(zip(names, self.powers, strict=True))
        above = " × ".join(_raised(name, power) for name, power in factors if power > 0)
        return " / ".join([above or "1", *(_raised(name, -power) for name, power in factors if power < 0)])


def _raised(name: str, power: float) -> str:
    text = f"{power:.2g}"
    if text == "1":
        return name
    return name + (text.translate(_RAISED) if text.isdigit() else f"^{text}")
