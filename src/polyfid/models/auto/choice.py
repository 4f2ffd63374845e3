"""Weighing whole models against each other, in the output's own unit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from polyfid.models.auto.mixture import Mixture
from polyfid.models.kriging.averaging import shares_of
from polyfid.models.kriging.setting import Space
from polyfid.models.level_fit import LevelFit

_MOST_PARTS = 3
_VALIDATION, _SURENESS, _EVIDENCE = 2 / 15, 1 / 15, 0.5
# Users bring a cheap level because they have reason to believe in it.
_TRUST_IN_CHEAP_RUNS = 1.0


@dataclass(frozen=True, eq=False)
class Candidate:
    fit: LevelFit
    levels: tuple[int, ...]
    """The cheap levels that it rests on."""
    doubt: float
    """Its own mean predictive variance where predictions will be wanted."""

    @classmethod
    def of(cls, fit: LevelFit, levels: tuple[int, ...], space: Space) -> Self:
        return cls(fit, levels, float(fit.predictor.variance(space.probes).mean()))


def score(candidate: Candidate) -> float:
    """Validation alone misses a model that blows up between clustered runs; its own doubt does not."""
    fit = candidate.fit
    assert fit.runs is not None
    errors = _VALIDATION * np.log(fit.mean_square + 1e-300) + _SURENESS * np.log(candidate.doubt + 1e-300)
    return float(_EVIDENCE * fit.evidence - len(fit.runs) * errors + _TRUST_IN_CHEAP_RUNS * bool(candidate.levels))


def choose(candidates: Sequence[Candidate]) -> LevelFit:
    shares = shares_of(np.array([score(candidate) for candidate in candidates]), _MOST_PARTS)
    order = np.argsort(-shares)[: np.count_nonzero(shares)]
    fits, shares = [candidates[place].fit for place in order], shares[order]
    if len(fits) == 1:
        return fits[0]
    each = np.array([fit.residuals for fit in fits])
    others = ", ".join(f"{fit.method} ({share:.0%})" for fit, share in zip(fits, shares, strict=True))
    return replace(
        fits[0],
        predictor=Mixture(tuple(fit.predictor for fit in fits), shares),
        method=f"an average of {others}",
        residuals=shares @ each,
        noise=float(np.sqrt(shares @ [fit.noise**2 for fit in fits])),
    )
