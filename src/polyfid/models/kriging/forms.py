"""The forms of Gaussian process that are worth trying."""

from functools import partial

import numpy as np

from polyfid.inputs.columns import marginal_from_data
from polyfid.inputs.inputs import Inputs
from polyfid.models.chaos.prior import PolynomialPrior
from polyfid.models.kriging.process import LINKED, PLAIN, SCALED
from polyfid.models.kriging.setting import Setting
from polyfid.models.kriging.stationary import StationaryPrior
from polyfid.models.kriging.training import Form, Part
from polyfid.models.runs import Runs


def stationary(setting: Setting, *, kernel: str = "auto", warped: bool = False, inherit: bool = False, length: float = 1.0) -> StationaryPrior:
    like = setting.below.shape if inherit and setting.below is not None else None
    return StationaryPrior(setting.features, setting.X, kernel=kernel, warped=warped, like=like, length=length)


def linked(setting: Setting, *, with_inputs: bool, kernel: str = "auto", length: float = 1.0) -> StationaryPrior:
    z, column = np.concatenate([setting.points[:, -1], setting.probes[:, -1]]), setting.X.shape[1]
    features = setting.features.with_column(column, z.min(), z.max())
    return StationaryPrior(features if with_inputs else features.of_columns(np.array([column])), setting.points, kernel=kernel, length=length)


def polynomial(setting: Setting) -> PolynomialPrior:
    return PolynomialPrior(setting.space.inputs, Runs(setting.X, setting.y[:, None]))


def linked_polynomial(setting: Setting) -> PolynomialPrior:
    z, inputs = np.concatenate([setting.points[:, -1], setting.probes[:, -1]]), setting.space.inputs
    marginals = [*inputs.marginals, marginal_from_data([z], "z", z)]
    return PolynomialPrior(Inputs(dict(enumerate(marginals))), Runs(setting.points, setting.y[:, None]))


ALONE = {
    "warp": Form("kriging", (Part(PLAIN, partial(stationary, warped=True)),)),
    "plain": Form("kriging unwarped", (Part(PLAIN, stationary),)),
    "rough": Form("kriging rough", (Part(PLAIN, partial(stationary, kernel="matern32", length=0.3)),)),
    "poly": Form("polynomial", (Part(PLAIN, polynomial),), degree=0, tolerance=0.1),
    "sum": Form("poly+krig", (Part(PLAIN, polynomial), Part(PLAIN, partial(stationary, warped=True), 0.1)), degree=0, tolerance=0.1),
    "two": Form("two scales", (Part(PLAIN, partial(stationary, warped=True)), Part(PLAIN, partial(stationary, length=0.3), 0.1))),
}
S = 0.03
SE="squared_exponential"
ACROSS = {
    "const": Form("const", (Part(PLAIN, stationary, S),), trend_variance=S),
    "inherit": Form("inherit", (Part(PLAIN, partial(stationary, inherit=True), S),), trend_variance=S),
    "smooth": Form("smooth", (Part(PLAIN, partial(stationary, kernel=SE, length=1.5), 3.0),), degree=0),
    "slink": Form("slink", (Part(LINKED, partial(linked, with_inputs=True, kernel=SE, length=1.5), 3.0),), degree=0),
    "plink": Form("plink", (Part(LINKED, linked_polynomial, 0.3),), degree=0, tolerance=0.1),
    "rough": Form("rough", (Part(PLAIN, partial(stationary, kernel="matern32", length=0.4), S),), trend_variance=S),
    "vary": Form("vary", (Part(PLAIN, stationary, S),), slope_degree=1, trend_variance=S),
    "vary2": Form("vary2", (Part(PLAIN, stationary, S), Part(SCALED, stationary, S)), trend_variance=S),
    "link": Form("link", (Part(LINKED, partial(linked, with_inputs=True), 0.3),), trend_variance=S),
    "curve": Form("curve", (Part(PLAIN, stationary, S), Part(LINKED, partial(linked, with_inputs=False), S)), trend_variance=S),
    "poly": Form("poly", (Part(PLAIN, polynomial, S),), degree=0, tolerance=0.1),
    "quad": Form("quad", (Part(PLAIN, stationary, S/10),), degree=2, trend_variance=S),
}
CONSTANT_SCALE=ACROSS["const"]
TRENDS = ("constant", "linear", "quadratic")


def kriging_form(kernel: str = "auto", trend: str = "linear", warp: bool = True) -> Form:
    return Form("kriging", (Part(PLAIN, partial(stationary, kernel=kernel, warped=warp)),), degree=TRENDS.index(trend))


ONE_LEVEL = [ALONE[f] for f in ("two", "sum", "poly", "plain", "rough")]
BETWEEN_CHEAP_LEVELS = [ACROSS[f] for f in ("const", "inherit", "rough")]
ACROSS_LEVELS = [ACROSS[f] for f in ("const", "rough", "smooth", "vary2", "slink", "plink", "quad")]
LINKS = {"constant": [ACROSS[f] for f in ("const", "smooth", "rough")], "varying": [ACROSS["vary"], ACROSS["vary2"]], "nonlinear": [ACROSS["slink"], ACROSS["link"]]}
LINKS["auto"] = [*LINKS["constant"], ACROSS["vary2"], ACROSS["slink"]]
