"""Fitting several forms to one level, and averaging those that the runs support."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from polyfid.arrays import Array
from polyfid.models.few_runs import least_variance, too_few_note
from polyfid.models.kriging.conditioning import condition
from polyfid.models.kriging.ensemble import Ensemble, Members
from polyfid.models.kriging.process import Process
from polyfid.models.kriging.setting import Setting
from polyfid.models.kriging.stationary import Stationary
from polyfid.models.kriging.surface import Surface
from polyfid.models.kriging.training import Form, train
from polyfid.models.kriging.tune import T
from polyfid.models.level_fit import LevelFit

_LEAST_SHARE = 0.04
_MOST_MEMBERS = 5


@dataclass(frozen=True, eq=False)
class Candidate:
    form: Form
    process: Process
    residuals: Array
    variances: Array
    cost: float
    slope: float
    slope_variance: float
    optimism: float
    probe_variance: float


def fit_form(form: Form, setting: Setting) -> Candidate:
    trained = train(form, setting)
    fitted = condition(trained, setting)
    process, n = fitted.process, len(setting)
    # Parameters tuned to the runs flatter their leave-one-out errors, much as in Akaike's final prediction error.
    used = T["optimism"] * trained.freedom_used
    optimism = float(1 + 2 * used / max(n - used, 0.25 * n))
    calibration = (np.sum(fitted.residuals**2 / fitted.variances) + 5) / (n + 5)
    inflation = T["infl"] * optimism * max(calibration, 0.5)
    residuals, variances = fitted.residuals * np.sqrt(optimism), fitted.variances * inflation
    slope = slope_variance = gain = 0.0
    if setting.below is not None and setting.lower is not None:
        surface = Surface.of(process.prior.functions(process.centres, process.weights, process.beta), setting.lower)
        slopes, own_slopes = surface.slope(setting.probes)[:, 0], surface.slope(setting.points)[:, 0]
        slope, slope_variance = float(slopes.mean()), float(fitted.beta_variances[len(process.prior.trend.plain)])
        gain = setting.slope_guess**2 if setting.carry else float(np.mean(slopes**2))
        errors, expected = setting.lower_errors
        residuals, variances = residuals + own_slopes * errors, variances + own_slopes**2 * expected
    probes = setting.probes
    w, e = process.whitened(process.prior.matrix(probes, process.centres), process.prior.trend(probes))
    own = np.maximum(process.prior.diagonal(probes) - (w**2).sum(axis=1) + (e**2).sum(axis=1), 0) + process.noise
    own = float(own.mean())
    inflation = max(inflation, least_variance(n) * max(1.0, setting.usual_slope**2) / own)
    process = replace(process, gain=gain, inflation=float(inflation))
    probe_variance = (own + float(fitted.variances.mean())) / 2 * inflation
    return Candidate(form, process, residuals, variances, fitted.cost, slope, slope_variance, optimism, probe_variance)


def log_score(residuals: Array, variances: Array) -> float:
    """The log density of the residuals under Student's t, which one wild run cannot dominate."""
    return float(-np.sum(np.log(variances) / 2 + 3 * np.log1p(residuals**2 / variances / 5)))


def shares_of(scores: Array, most: int = _MOST_MEMBERS) -> Array:
    """Weights from log scores, with the slight ones dropped: each member costs time at every prediction."""
    shares = softmax(scores)
    shares[(shares < min(_LEAST_SHARE, shares.max())) | (shares < np.sort(shares)[::-1][:most][-1])] = 0
    return shares / shares.sum()


def average(candidates: Sequence[Candidate], setting: Setting) -> LevelFit:
    n = len(setting)
    scores = np.array([T["loo"] * log_score(c.residuals, c.variances) - T["evidence"] * c.cost for c in candidates])
    scores = scores / max(1.0, n / T.get("temper", 20)) ** T.get("tpow", 0.5) - T["varpen"] * np.log([c.probe_variance for c in candidates]) / 2
    shares = shares_of(scores, _MOST_MEMBERS if n < 1000 else 1)
    if "debug" in T:
        for c, s in zip(candidates, shares): print(f"   {n} {c.form.name:40} cost {c.cost:8.1f} loo {np.mean(c.residuals**2)**.5:.2e} probe {c.probe_variance**.5:.2e} noise {c.process.noise**.5:.1e} opt {c.optimism:.2f} {s:.2f}")
    kept = [candidates[place] for place in np.argsort(-shares) if shares[place]]
    shares = np.sort(shares)[::-1][: len(kept)]
    members = Members(tuple(c.process for c in kept), shares, setting.offset, setting.scale, setting.lower, setting.carry)

    each = np.array([c.residuals for c in kept])
    residuals = shares @ each
    variances = shares @ ([c.variances for c in kept] + (each - residuals) ** 2)
    groups, scale = setting.runs.repeats, setting.scale
    noise = float(shares @ [c.process.noise for c in kept])
    own_residuals = setting.runs.Y[:, 0] - setting.offset - scale * (setting.y - residuals)[groups]
    own_residuals = np.where(setting.counts[groups] > 1, own_residuals, scale * residuals[groups])
    own_variances = scale**2 * (variances + noise * (1 - 1 / setting.counts))[groups]
    kernels = (term.kernel for c in sorted(candidates, key=lambda c: c.cost) for term in c.process.prior.terms)
    return LevelFit(
        Ensemble.of(members, max(n - 1 - (setting.lower is not None), 1) + 1.0),
        kept[0].form.name,
        setting.runs,
        own_residuals,
        own_variances,
        scale * noise**0.5,
        _scales(kept, shares, setting),
        -min(c.cost for c in kept) - n * np.log(scale),
        next((kernel.features for kernel in kernels if isinstance(kernel, Stationary)), None),
        (too_few_note(n),) if least_variance(n) else (),
    )


def _scales(kept: Sequence[Candidate], shares: Array, setting: Setting) -> tuple[float, ...]:
    if setting.below is None or setting.lower is None:
        return ()
    rho = float(shares @ [c.slope for c in kept]) * setting.scale / setting.lower.spread
    return (*setting.below.rho, rho)
