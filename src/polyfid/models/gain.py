"""Whether a fit with cheap runs beats one without, as far as the expensive runs can tell."""

import numpy as np

from polyfid.models.level_fit import LevelFit

_WORTHWHILE_GAIN = 1.2
_LARGE_GAIN = 1.6
_FEWEST_RUNS = 4
_STRONG_EVIDENCE = 5.0
_SENTENCES = {
    "yes": "The cheap runs helped: the error is {gain} times smaller than from the expensive runs alone.",
    "no": "The cheap runs did not help: the expensive runs alone do as well.",
    "unclear": "The data cannot tell whether the cheap runs helped. More expensive runs would settle it.",
}


def gain_note(helped: str, gain: float) -> str:
    return _SENTENCES[helped].format(gain=rounded_gain(gain))


def rounded_gain(gain: float) -> str:
    return "over 1,000" if gain > 1000 else f"{float(f'{gain:.2g}'):,g}"


def compare(before: LevelFit, after: LevelFit) -> tuple[str, float]:
    """The answer and the ratio of errors. The ratio's own error is the delta method's, from the paired residuals."""
    assert before.residuals is not None and after.residuals is not None
    if not before.mean_square or before.predictor is after.predictor:
        return "no" if len(before.residuals) >= _FEWEST_RUNS else "unclear", 1.0
    smallest = max(after.mean_square, 1e-30 * before.mean_square)
    gain = float(np.sqrt(before.mean_square / smallest))
    differences = (before.residuals**2 / before.mean_square - after.residuals**2 / smallest) / 2
    margin = float(np.exp(1.3 * differences.std() / np.sqrt(len(differences))))
    if len(differences) < _FEWEST_RUNS:
        return "unclear", gain
    if gain > max(margin, _WORTHWHILE_GAIN):
        return "yes", gain
    is_slight = gain < 1.05 or gain * margin < _LARGE_GAIN
    # Validation leaves the cheap run at a point out as well, so it can miss a link that the likelihood shows plainly.
    return "no" if is_slight and after.evidence - before.evidence < _STRONG_EVIDENCE else "unclear", gain
