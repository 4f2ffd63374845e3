"""One form fitted to one level, with what is needed to weigh it against others."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from polyfid.arrays import Array
from polyfid.models.few_runs import least_variance
from polyfid.models.kriging.conditioning import Conditioned, condition
from polyfid.models.kriging.objective import NO_NOISE, Form
from polyfid.models.kriging.process import Process
from polyfid.models.kriging.setting import Setting
from polyfid.models.kriging.surface import Surface
from polyfid.models.kriging.training import train

# A form is only ever roughly right, and the fewer the runs, the less they show where it is wrong.
_RUNS_THAT_DOUBLE_THE_VARIANCE = 32
_RUNS_THAT_THE_PRIOR_IS_WORTH, _LEAST_CALIBRATION = 5, 0.7


@dataclass(frozen=True, eq=False)
class Candidate:
    """One process, or several equally plausible ones. Everything is in standardised units."""

    form: Form
    processes: tuple[Process, ...]
    residuals: Array
    """Each point's error when it is left out, at this level and below."""
    variances: Array
    cost: float
    """Minus the log probability of the runs, with a price on parameters that they had to pin down."""
    doubt: float
    """The variance that it expects of a new prediction."""
    slope: float
    """The mean derivative in z."""

    @property
    def interpolates(self) -> bool:
        return self.processes[0].noise < NO_NOISE


def fit_form(form: Form, setting: Setting, draws: int = 0) -> Candidate:
    trained, n = train(form, setting, draws), len(setting)
    fits = [condition(parameters, setting) for parameters in trained]
    misfits = np.array([fit.cost - parameters.penalty for fit, parameters in zip(fits, trained, strict=True)])
    cost = fits[0].cost + float(misfits.mean() - misfits[0]) + form.handicap
    residuals, variances = _left_out(fits)

    # Parameters tuned to the runs flatter their leave-one-out errors, much as in Akaike's final prediction error.
    used = 0.0 if draws else trained[0].freedom_used
    optimism = 1 + 2 * used / max(n - used, 0.25 * n)
    calibration = (np.sum(residuals**2 / variances) + _RUNS_THAT_THE_PRIOR_IS_WORTH) / (
        n + _RUNS_THAT_THE_PRIOR_IS_WORTH
    )
    inflation = (
        optimism * (1 + np.sqrt(_RUNS_THAT_DOUBLE_THE_VARIANCE / max(n, 8))) * max(calibration, _LEAST_CALIBRATION)
    )
    means, own = zip(*(_at_probes(fit.process, setting) for fit in fits), strict=True)
    at_probes = float(np.mean(own) + np.var(means, axis=0).mean())
    inflation = float(max(inflation, least_variance(n) * max(1.0, setting.usual_slope**2) / at_probes))
    doubt = (at_probes + float(variances.mean())) / 2 * inflation
    residuals, variances = residuals * np.sqrt(optimism), variances * inflation

    slope = gain = 0.0
    if setting.lower is not None:
        best = fits[0].process
        surface = Surface.of(best.prior.functions(best.centres, best.weights, best.beta), setting.lower)
        slopes, own_slopes = surface.slope(setting.probes)[:, 0], surface.slope(setting.points)[:, 0]
        slope, gain = float(slopes.mean()), setting.slope_guess**2 if setting.carry else float(np.mean(slopes**2))
        errors, expected = setting.lower_errors
        residuals, variances = residuals + own_slopes * errors, variances + own_slopes**2 * expected
    processes = tuple(replace(fit.process, gain=gain, inflation=inflation) for fit in fits)
    return Candidate(form, processes, residuals, variances, cost, doubt, slope)


def _left_out(fits: list[Conditioned]) -> tuple[Array, Array]:
    """Leaving a run out favours the parameters that explain it least."""
    each, expected = np.array([fit.residuals for fit in fits]), np.array([fit.variances for fit in fits])
    favour = softmax((np.log(expected) + each**2 / expected) / 2, axis=0)
    residuals = (favour * each).sum(axis=0)
    return residuals, (favour * (expected + (each - residuals) ** 2)).sum(axis=0)


def _at_probes(process: Process, setting: Setting) -> tuple[Array, Array]:
    probes = setting.probes
    cross, trend = process.prior.matrix(probes, process.centres), process.prior.trend(probes)
    mean = cross @ process.weights + trend @ process.beta
    return mean, np.maximum(process.variance(probes, cross, trend), 0) + process.noise
