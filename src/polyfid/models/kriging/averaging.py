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
from polyfid.models.kriging.surface import Surface
from polyfid.models.kriging.training import Form, train
from polyfid.models.kriging.tune import T
from polyfid.models.level_fit import LevelFit

_LEAST_SHARE = 0.04
_MOST_MEMBERS = 5


@dataclass(frozen=True, eq=False)
class Candidate:
    """One form, as one process or as several equally plausible ones."""

    form: Form
    processes: tuple[Process, ...]
    residuals: Array
    variances: Array
    cost: float
    slope: float
    slope_variance: float
    optimism: float
    probe_variance: float
    occam: float


def fit_form(form: Form, setting: Setting, draws: int = 0) -> Candidate:
    trained, n = train(form, setting, draws), len(setting)
    fits = [condition(parameters, setting) for parameters in trained]
    # Parameters tuned to the runs flatter their leave-one-out errors, much as in Akaike's final prediction error.
    used = 0.0 if draws else trained[0].freedom_used
    optimism = float(1 + 2 * used / max(n - used, 0.25 * n))
    misfits = np.array([fit.cost - parameters.penalty for fit, parameters in zip(fits, trained, strict=True)])

    # Leaving a run out favours the parameters that explain it least.
    each, expected = np.array([fit.residuals for fit in fits]), np.array([fit.variances for fit in fits])
    favour = softmax(np.log(expected) + each**2 / expected, axis=0) ** 0.5
    favour /= favour.sum(axis=0)
    residuals = (favour * each).sum(axis=0)
    variances = (favour * (expected + (each - residuals) ** 2)).sum(axis=0)
    inflation = (
        (T["infl"] if draws else T["infl0"]) * optimism * max((np.sum(residuals**2 / variances) + 5) / (n + 5), 0.7)
    )

    means, own = zip(*(_at_probes(fit.process, setting) for fit in fits), strict=True)
    doubt = float(np.mean(own) + np.var(means, axis=0).mean())
    inflation = max(inflation, least_variance(n) * max(1.0, setting.usual_slope**2) / doubt)
    doubt = (doubt + float(variances.mean())) / 2 * inflation
    residuals, variances = residuals * np.sqrt(optimism), variances * inflation
    slope = slope_variance = gain = 0.0
    if setting.lower is not None:
        best = fits[0].process
        surface = Surface.of(best.prior.functions(best.centres, best.weights, best.beta), setting.lower)
        slopes, own_slopes = surface.slope(setting.probes)[:, 0], surface.slope(setting.points)[:, 0]
        slope, slope_variance = float(slopes.mean()), float(fits[0].beta_variances[len(best.prior.trend.plain)])
        gain = setting.slope_guess**2 if setting.carry else float(np.mean(slopes**2))
        errors, expected = setting.lower_errors
        residuals, variances = residuals + own_slopes * errors, variances + own_slopes**2 * expected
    processes = tuple(replace(fit.process, gain=gain, inflation=float(inflation)) for fit in fits)
    return Candidate(
        form,
        processes,
        residuals,
        variances,
        fits[0].cost,
        slope,
        slope_variance,
        optimism,
        doubt,
        float(misfits.mean() - misfits[0]),
    )


def _at_probes(process: Process, setting: Setting) -> tuple[Array, Array]:
    probes = setting.probes
    cross, trend = process.prior.matrix(probes, process.centres), process.prior.trend(probes)
    mean = cross @ process.weights + trend @ process.beta
    w, e = process.whitened(cross, trend)
    return mean, np.maximum(process.prior.diagonal(probes) - (w**2).sum(axis=1) + (e**2).sum(axis=1), 0) + process.noise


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
    scores = np.array(
        [
            T["loo"] * log_score(c.residuals, c.variances) - T["evidence"] * (c.cost + c.occam + c.form.handicap)
            for c in candidates
        ]
    )
    scores = (
        scores / max(1.0, n / T.get("temper", 20)) ** T.get("tpow", 0.5)
        - T["varpen"] * np.log([c.probe_variance for c in candidates]) / 2
    )
    shares = shares_of(scores, _MOST_MEMBERS if n < 1000 else 1)
    if "debug" in T:
        for c, s in zip(candidates, shares):
            print(
                f"   {n} {c.form.name:40} cost {c.cost:8.1f} loo {np.mean(c.residuals**2) ** 0.5:.2e} probe {c.probe_variance**0.5:.2e} noise {c.processes[0].noise ** 0.5:.1e} opt {c.optimism:.2f} {s:.2f}"
            )
    kept = [candidates[place] for place in np.argsort(-shares) if shares[place]]
    shares = np.sort(shares)[::-1][: len(kept)]
    counts = [len(c.processes) for c in kept]
    processes = tuple(process for c in kept for process in c.processes)
    members = Members(
        processes, np.repeat(shares / counts, counts), setting.offset, setting.scale, setting.lower, setting.carry
    )

    each = np.array([c.residuals for c in kept])
    residuals = shares @ each
    variances = shares @ ([c.variances for c in kept] + (each - residuals) ** 2)
    groups, scale = setting.runs.repeats, setting.scale
    noise = float(shares @ [c.processes[0].noise for c in kept])
    own_residuals = setting.runs.Y[:, 0] - setting.offset - scale * (setting.y - residuals)[groups]
    own_residuals = np.where(setting.counts[groups] > 1, own_residuals, scale * residuals[groups])
    own_variances = scale**2 * (variances + noise * (1 - 1 / setting.counts))[groups]
    return LevelFit(
        Ensemble.of(members, max(n - 1 - (setting.lower is not None), 1) + 1.0),
        kept[0].form.name,
        setting.runs,
        own_residuals,
        own_variances,
        scale * noise**0.5,
        _scales(kept, shares, setting),
        -float(shares @ [c.cost + c.occam + c.form.handicap for c in kept]) - n * np.log(scale),
        (too_few_note(n),) if least_variance(n) else (),
    )


def _scales(kept: Sequence[Candidate], shares: Array, setting: Setting) -> tuple[float, ...]:
    if setting.below is None or setting.lower is None:
        return ()
    rho = float(shares @ [c.slope for c in kept]) * setting.scale / setting.lower.spread
    return (*setting.below.rho, rho)
