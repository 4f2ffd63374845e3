"""A calibration in a few sentences."""

from polyfid.calibration.posterior import Posterior
from polyfid.report.verdict import Sentence

_MOST_NAMED = 6


def calibration_sentences(posterior: Posterior) -> list[Sentence]:
    rows = [row for row in posterior.rows()[1 : 1 + len(posterior.names)] if row[0] not in posterior.uninformed]
    found = "; ".join(f"{name} is {value}" for name, value, *_ in rows[:_MOST_NAMED])
    found += f"; and {len(rows) - _MOST_NAMED} more" * (len(rows) > _MOST_NAMED)
    sentences = [Sentence("Warning", warning) for warning in posterior.warnings]
    if found:
        sentences.append(Sentence("Calibrated", f"{posterior.origin}, with {posterior.level:.0%} intervals: {found}."))
    if posterior.explained:
        allowance = "noise and the discrepancy" if posterior.discrepancy else "noise"
        sentences.append(Sentence("Fit", f"The calibrated model explains the measurements, given their {allowance}."))
    if others := [note for note in posterior.notes if note not in posterior.warnings]:
        sentences.append(Sentence("Open", " ".join(others)))
    return sentences
