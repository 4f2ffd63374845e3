"""Weighing whole models against each other, in the output's own unit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from polyfid.models.auto.mixture import Mixture
from polyfid.models.kriging.averaging import shares_of
from polyfid.models.kriging.setting import Space
from polyfid.models.kriging.tune import T
from polyfid.models.level_fit import LevelFit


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


def weigh(candidates: Sequence[Candidate]) -> "np.ndarray":
    runs = candidates[0].fit.runs
    assert runs is not None
    errors = np.log([[c.fit.mean_square + 1e-300, c.doubt + 1e-300] for c in candidates])
    evidence = np.array([c.fit.evidence for c in candidates])
    return shares_of(-len(runs) / 15 * (errors @ [T["top"], T["topvar"]]) + T["topev"] * evidence, 3)


def choose(candidates: Sequence[Candidate]) -> LevelFit:
    shares = weigh(candidates)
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
