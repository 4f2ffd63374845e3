"""How an output leaves its bound: in proportion to the latent function, as a power of it, or with a jump."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize
from scipy.special import stdtr

from polyfid.arrays import Array
from polyfid.models.gp.inference import fit_process
from polyfid.models.gp.structure import POLYNOMIAL, STATIONARY, Structure
from polyfid.models.gp.training import TrainingData
from polyfid.models.predictors.bounded import Link
from polyfid.models.runs import Runs, spread_rows
from polyfid.models.space import Space

_STRUCTURE = Structure((STATIONARY, POLYNOMIAL), effort=0.3)
_RISING, _FALLING = (2.0, 3.0, 4.0), (0.5,)
_FEWEST_RUNS, _MOST_RUNS = 4, 60
# In log probability: what a power or a jump must gain, and the weight of censored runs, which say much the same.
_HANDICAP, _CENSORED_WEIGHT = 4.0, 0.5
_DEGREES_OF_FREEDOM = 4
# A jump is tried if the nearest run is this many of its neighbours' spacings from the bound.
_WIDE_GAP, _NEIGHBOURS = 4.0, 6
_LOG_SHIFTS, _SHIFTS_TRIED = (-1.5, 3.0), 7


def link_for(space: Space, runs: Runs, sides: Array, bounds: Array) -> Link:
    """For one output. ``sides`` is 1 for a run on the lower bound, -1 on the upper one, and 0 for a free run."""
    link, y = Link.clipping(bounds[:, None]), runs.Y[sides == 0, 0]
    if not len(y) or not sides.any():
        return link
    distances = np.sort(np.abs(y - bounds[:, None]))
    width = np.ptp(bounds) if np.isfinite(bounds).all() else np.sqrt(np.mean(distances**2, axis=1)).min()
    # Were the bound at zero, a fit to the logarithm could never reach it.
    shift = np.sqrt(np.mean(y**2)) * np.sign(y.mean()) * (np.abs(bounds) < distances[:, 0]).any()
    link = replace(link, width=np.array([width]), shift=np.array([shift]))
    if len(y) < _FEWEST_RUNS:
        return link
    free = runs[sides == 0][np.argsort(y, kind="stable")[spread_rows(len(y), _MOST_RUNS)]]
    censored = np.flatnonzero(sides)[spread_rows(len(sides) - len(y), 4 * _MOST_RUNS)]
    judge = _Judge(space, Runs(free.X, free.Y), runs[censored], sides[censored])
    plain = best = judge.trial(link)
    for side in np.flatnonzero([(sides > 0).any(), (sides < 0).any()]).tolist():
        best = max([best, *judge.onsets(best, side, distances[side])], key=_score)
    return max([best, *(judge.logarithmic(each.link) for each in dict.fromkeys([plain, best]))], key=_score).link


@dataclass(frozen=True, eq=False)
class _Trial:
    link: Link
    score: float


def _score(trial: _Trial) -> float:
    return trial.score


def _with(table: Array, side: int, value: float) -> Array:
    return np.where(np.arange(2)[:, None] == side, value, table)


@dataclass(frozen=True, eq=False)
class _Judge:
    """Scores a link by how probable a quick fit to the free runs makes both them and the censored ones."""

    space: Space
    free: Runs
    censored: Runs
    sides: Array

    def trial(self, link: Link, *, logarithmic: bool = False) -> _Trial:
        latent, edges = link.inverse(self.free.Y), link.inverse(self.censored.Y)
        stretch, sides = link.slope(latent), self.sides
        if logarithmic:
            if (np.r_[latent, edges] * latent[0] <= 0).any():
                return _Trial(link, -np.inf)
            stretch, sides = stretch * np.abs(latent), sides * np.sign(latent[0])
            latent, edges = np.log(np.abs(latent)), np.log(np.abs(edges))
        data = TrainingData.of(self.space, replace(self.free, Y=latent), logarithmic=logarithmic)
        found, X = fit_process(data, _STRUCTURE), self.censored.X
        scores = sides * ((edges - found.predictor.mean(X)) / np.sqrt(found.predictor.variance(X) + 1e-300))[:, 0]
        score = len(data) * (found.evidence - np.log(stretch + 1e-300).mean())
        score += _CENSORED_WEIGHT * np.log(stdtr(_DEGREES_OF_FREEDOM, scores) + 1e-30).sum()
        return _Trial(link, score - _HANDICAP * np.sum((link.powers != 1) | (link.jumps > 0)))

    def onsets(self, start: _Trial, side: int, distances: Array) -> Iterator[_Trial]:
        """``distances`` of the free runs from the bound are rising."""

        def raised(power: float) -> _Trial:
            return self.trial(replace(start.link, powers=_with(start.link.powers, side, power)))

        spacing = np.diff(distances[:_NEIGHBOURS]).mean()
        if distances[0] > _WIDE_GAP * spacing > 0:
            yield self.trial(replace(start.link, jumps=_with(start.link.jumps, side, distances[0] - spacing)))
        for powers in (_RISING, _FALLING, (1.5,)):
            last = start
            for trial in map(raised, powers):
                if trial.score <= last.score:
                    break
                yield (last := trial)

    def logarithmic(self, link: Link) -> _Trial:
        """A stress beyond a threshold is a product of powers again, once that threshold has been added."""
        if not link.shift.any():
            return self.trial(link, logarithmic=True)
        trials = []

        def cost(log_factor: float) -> float:
            trials.append(self.trial(replace(link, shift=link.shift * np.exp(log_factor)), logarithmic=True))
            return -max(trials[-1].score, -1e30)

        optimize.minimize_scalar(cost, bounds=_LOG_SHIFTS, options={"maxiter": _SHIFTS_TRIED})
        return max(trials, key=_score)
