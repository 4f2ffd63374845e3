"""What the cheap levels bought, as far as the expensive runs can tell."""

import itertools
from collections.abc import Sequence

from polyfid.models.auto.choice import Candidate, choose
from polyfid.models.gain import compare, gain_note, rounded_gain
from polyfid.models.level_fit import LevelFit
from polyfid.models.outcome import Finding

_LEVEL_PHRASES = {"yes": "cut the error {gain} times", "no": "no gain", "unclear": "the data cannot tell"}


def judge(best: LevelFit, candidates: Sequence[Candidate], levels: int) -> Finding:
    if not levels:
        return Finding(best.method, best.notes)

    def best_up_to(level: int) -> LevelFit:
        return choose([candidate for candidate in candidates if max(candidate.levels, default=-1) <= level])

    steps = [best_up_to(level) for level in range(-1, levels - 1)] + [best]
    helped, gain = compare(steps[0], best)
    notes = [gain_note(helped, gain)]
    if levels > 1:
        for level, (before, after) in enumerate(itertools.pairwise(steps), start=1):
            answer, own = compare(before, after)
            beside = "the expensive runs alone" if level == 1 else "the levels before it"
            phrase = _LEVEL_PHRASES[answer].format(gain=rounded_gain(own))
            notes.append(f"Cheap level {level}, beside {beside}: {phrase}.")
    return Finding(best.method, (*notes, *best.notes), helped, gain, best.rho)
