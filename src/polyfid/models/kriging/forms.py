"""The forms of Gaussian process that are worth trying."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from polyfid.inputs.columns import marginal_from_data
from polyfid.inputs.inputs import Inputs
from polyfid.models.chaos.prior import PolynomialPrior
from polyfid.models.kriging.borrowed_terms import BorrowedTerms
from polyfid.models.kriging.clipped import ClippedPrior
from polyfid.models.kriging.objective import Form, Part
from polyfid.models.kriging.process import LINKED, PLAIN, SCALED
from polyfid.models.kriging.setting import Setting
from polyfid.models.kriging.stationary import StationaryPrior
from polyfid.models.runs import Runs

TRENDS = ("constant", "linear", "quadratic")
# A correction is expected to hold this share of the output's variance.
_SMALL = 0.03
# A polynomial prior has so many parameters that its best likelihood flatters it by about this much.
_POLYNOMIAL_HANDICAP = 5.0


def stationary(setting: Setting, *, kernel: str = "auto", warped: bool = False, length: float = 1.0) -> StationaryPrior:
    return StationaryPrior(setting.features, setting.X, kernel=kernel, warped=warped, length=length)


def linked(setting: Setting, *, kernel: str = "auto", length: float = 1.0) -> StationaryPrior:
    z, column = np.concatenate([setting.points[:, -1], setting.probes[:, -1]]), setting.X.shape[1]
    features = setting.features.with_column(column, z.min(), z.max())
    return StationaryPrior(features, setting.points, kernel=kernel, length=length)


def polynomial(setting: Setting) -> PolynomialPrior:
    return PolynomialPrior(setting.space.inputs, Runs(setting.X, setting.y[:, None]))


def _linked_polynomial(setting: Setting) -> ClippedPrior:
    """Polynomials explode outside their range. That of z is what the lower level reaches; beyond, the trend goes on."""
    assert setting.lower is not None
    z = np.concatenate([setting.points, setting.probes, setting.lower.points(setting.space.everywhere)])[:, -1]
    marginals = [*setting.space.inputs.marginals, marginal_from_data([z], "z", z)]
    box = np.tile([[-np.inf], [np.inf]], len(marginals))
    box[:, -1] = z.min() - 0.02 * np.ptp(z), z.max() + 0.02 * np.ptp(z)
    prior = PolynomialPrior(
        Inputs({str(place): marginal for place, marginal in enumerate(marginals)}),
        Runs(setting.points, setting.y[:, None]),
    )
    return ClippedPrior(prior, box)


def _borrowed(setting: Setting) -> BorrowedTerms:
    assert setting.below is not None and setting.below.terms is not None
    return BorrowedTerms(setting.below.terms, setting.X)


_warped = partial(stationary, warped=True)
_SMOOTH_SHAPE: dict[str, Any] = {"kernel": "squared_exponential", "length": 1.5}

WARPED = Form("kriging", (Part(PLAIN, _warped),))
PLAIN_KRIGING = Form("kriging", (Part(PLAIN, stationary),))
ROUGH = Form("rough kriging", (Part(PLAIN, partial(stationary, kernel="matern32", length=0.3)),))
TWO_SCALES = Form(
    "kriging on two length scales", (Part(PLAIN, _warped), Part(PLAIN, partial(stationary, length=0.3), 0.1))
)
POLYNOMIAL = Form("a polynomial", (Part(PLAIN, polynomial),), degree=0, tolerance=0.1, handicap=_POLYNOMIAL_HANDICAP)
POLYNOMIAL_AND_KRIGING = Form(
    "a polynomial plus kriging",
    (Part(PLAIN, polynomial), Part(PLAIN, _warped, 0.1)),
    degree=0,
    tolerance=0.1,
    handicap=_POLYNOMIAL_HANDICAP,
)


def _correction(name: str, *parts: Part, degree: int = 1, slope_degree: int = 0) -> Form:
    return Form(name, parts, degree, slope_degree, trend_variance=_SMALL)


CONSTANT_SCALE = _correction("a multiple of the cheap level plus kriging", Part(PLAIN, stationary, _SMALL))
SMOOTH_CORRECTION = _correction(
    "a multiple of the cheap level plus smooth kriging",
    Part(PLAIN, partial(stationary, **_SMOOTH_SHAPE), 3.0),
    degree=0,
)
ROUGH_CORRECTION = _correction(
    "a multiple of the cheap level plus rough kriging",
    Part(PLAIN, partial(stationary, kernel="matern32", length=0.4), _SMALL),
)
QUADRATIC_CORRECTION = _correction(
    "a multiple of the cheap level plus a quadratic", Part(PLAIN, stationary, _SMALL / 10), degree=2
)
BORROWED_CORRECTION = _correction(
    "a multiple of the cheap level plus its own polynomial terms",
    Part(PLAIN, _borrowed, 0.1),
    Part(PLAIN, stationary, _SMALL / 10),
)
LINEAR_SCALE = _correction(
    "the cheap level on a linearly varying scale, plus kriging", Part(PLAIN, stationary, _SMALL), slope_degree=1
)
VARYING_SCALE = _correction(
    "the cheap level on a varying scale, plus kriging",
    Part(PLAIN, stationary, _SMALL),
    Part(SCALED, stationary, _SMALL),
)
LINK = _correction("kriging of the inputs and the cheap level", Part(LINKED, linked, 0.3))
SMOOTH_LINK = _correction(
    "smooth kriging of the inputs and the cheap level", Part(LINKED, partial(linked, **_SMOOTH_SHAPE), 3.0), degree=0
)
POLYNOMIAL_LINK = Form(
    "a polynomial of the inputs and the cheap level",
    (Part(LINKED, _linked_polynomial, 0.3),),
    degree=0,
    tolerance=0.1,
    handicap=_POLYNOMIAL_HANDICAP,
)

FEW_RUNS_ALONE = [WARPED, POLYNOMIAL, ROUGH]
ONE_LEVEL = [TWO_SCALES, POLYNOMIAL_AND_KRIGING, POLYNOMIAL, PLAIN_KRIGING, ROUGH]
BETWEEN_CHEAP_LEVELS = [CONSTANT_SCALE, ROUGH_CORRECTION]
ACROSS_LEVELS = [
    CONSTANT_SCALE,
    ROUGH_CORRECTION,
    SMOOTH_CORRECTION,
    QUADRATIC_CORRECTION,
    VARYING_SCALE,
    SMOOTH_LINK,
    POLYNOMIAL_LINK,
]
LINKS = {
    "auto": [CONSTANT_SCALE, SMOOTH_CORRECTION, VARYING_SCALE, SMOOTH_LINK],
    "constant": [CONSTANT_SCALE, SMOOTH_CORRECTION, ROUGH_CORRECTION],
    "varying": [LINEAR_SCALE, VARYING_SCALE],
    "nonlinear": [SMOOTH_LINK, LINK],
}


def kriging_form(kernel: str = "auto", trend: str = "linear", warp: bool = True) -> Form:
    form = Form(
        "kriging",
        (Part(PLAIN, partial(stationary, kernel=kernel, warped=warp)),),
        degree=TRENDS.index(trend),
        quick=True,
    )
    # Whoever asks for a quadratic expects it to carry the output.
    return replace(form, trend_variance=100.0) if trend == "quadratic" else form
