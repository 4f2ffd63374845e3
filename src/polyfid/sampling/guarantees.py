"""What the matrix Chernoff bound promises for least squares on M independent random points.

K is the stability constant of the space and G the Gram matrix of the points, whose expectation is I. Every error
bound is in the units of the output, and is refused where its theorem does not apply.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from polyfid.errors import PolyfidError

_MOST_SAMPLES = 2**62

P = ParamSpec("P")


def _check_between(low: float, high: float, **values: float) -> None:
    for name, value in values.items():
        if not low < value < high:
            raise PolyfidError(f"{name}={value!r} must lie strictly between {low:g} and {high:g}.")


def _check_sizes(**values: float) -> None:
    for name, value in values.items():
        if not 0 <= value < math.inf:
            raise PolyfidError(f"{name}={value!r} must be a finite number, zero or more.")


def _check_constant(K: float) -> None:
    if math.inf == K:
        raise PolyfidError(
            "K is infinite, so no number of runs drawn from the input distribution is guaranteed to be enough. "
            "Use optimal_design, for which K is the number of terms."
        )
    if not K >= 1:
        raise PolyfidError(f"K={K!r} is not a stability constant, which is at least 1. Use stability_constant.")


def chernoff_rates(delta: float) -> tuple[float, float]:
    """β and β̃: the exponents for an eigenvalue of G below 1 − δ, and for one above 1 + δ."""
    _check_between(0, 1, delta=delta)
    return delta + (1 - delta) * math.log1p(-delta), (1 + delta) * math.log1p(delta) - delta


def _least_samples(ratio: float, shift: float = 0.0) -> int:
    """The least M with M / (log M + shift) ≥ ratio, on the branch where the left side grows."""
    M = bisect_left(range(_MOST_SAMPLES), True, lo=3, key=lambda M: ratio * (math.log(M) + shift) <= M)
    if M == _MOST_SAMPLES:
        raise PolyfidError(f"The guarantee needs more than {M:.1e} runs. Use a smaller space, or optimal_design.")
    return M


def required_samples(K: float, *, delta: float = 0.5, gamma: float = 1.0, two_sided: bool = True) -> int:
    """The least M for which ‖G − I‖ ≤ ``delta`` with probability at least 1 − 2 M^−``gamma``.

    With ``two_sided=False`` only the smallest eigenvalue is secured, which is all that the error bounds need.
    """
    _check_constant(K)
    _check_between(0, math.inf, gamma=gamma)
    lower, upper = chernoff_rates(delta)
    return _least_samples((1 + gamma) * K / (upper if two_sided else lower))


def supported_constant(samples: int, *, delta: float = 0.5, gamma: float = 1.0) -> float:
    """The largest K for which this many samples give the two-sided guarantee."""
    _check_between(0, math.inf, gamma=gamma)
    return chernoff_rates(delta)[1] * samples / ((1 + gamma) * math.log(samples)) if samples >= 3 else 0.0


def _of_no_model(bound: Callable[P, float]) -> Callable[P, float]:
    """The name also suggests a part's failure, so a model is sent on, whatever arguments come with it."""

    @wraps(bound)
    def checked(*arguments: P.args, **options: P.kwargs) -> float:
        if any(hasattr(each, "predict") for each in (*arguments, *options.values())):
            raise PolyfidError(
                f"{bound.__name__} bounds the chance that a least-squares design is unstable, and takes no model. "
                'For the probability that a part fails, call pf.reliability(model, ["margin >= 0"]).'
            )
        return bound(*arguments, **options)

    return checked


@_of_no_model
def failure_probability(K: float, terms: int, samples: int, *, delta: float = 0.5) -> float:
    """An upper bound on the probability that ‖G − I‖ exceeds ``delta``."""
    _check_constant(min(K, 1))  # an infinite K has an answer: 1
    _check_between(0, math.inf, terms=terms, samples=samples)
    return min(1.0, terms * sum(math.exp(-samples * rate / K) for rate in chernoff_rates(delta)))


def _check_enough(samples: int, needed: int) -> None:
    if not samples >= needed:
        raise PolyfidError(
            f"This bound holds from {needed:,} samples, not at {samples:,}. Use more, or a smaller space."
        )


def _check_probable(K: float, samples: int, delta: float, alpha: float, events: int) -> None:
    _check_constant(K)
    _check_between(0, 1, alpha=alpha)
    _check_enough(samples, _least_samples(K / chernoff_rates(delta)[0], math.log(events / alpha)))


def _slack(K: float, samples: int, delta: float, gamma: float) -> float:
    """The bound on K / M that the sample size gives."""
    _check_enough(samples, required_samples(K, delta=delta, gamma=gamma, two_sided=False))
    return chernoff_rates(delta)[0] / ((1 + gamma) * math.log(samples))


def bound_in_probability(
    K: float, samples: int, *, uniform_error: float, delta: float = 0.5, alpha: float = 0.05
) -> float:
    """A bound on the L² error that holds with probability 1 − ``alpha``, from the space's best error in L^∞."""
    _check_sizes(uniform_error=uniform_error)
    _check_probable(K, samples, delta, alpha, events=2)
    return (1 + (1 - delta) ** -0.5) * uniform_error


def bound_in_expectation(
    K: float, samples: int, *, best_error: float, tau: float, delta: float = 0.5, gamma: float = 1.0
) -> float:
    """A bound on the root of the expected squared L² error of the fit truncated at ``tau``, a bound on the output.

    ``best_error`` is the space's best error in L².
    """
    _check_sizes(best_error=best_error, tau=tau)
    factor = 1 + _slack(K, samples, delta, gamma) / (1 - delta) ** 2
    return math.sqrt(factor * best_error**2 + 8 * tau**2 * samples**-gamma)


def bound_under_noise(
    K: float,
    terms: int,
    samples: int,
    *,
    best_error: float,
    tau: float,
    sigma: float,
    offset: float = 0.0,
    delta: float = 0.5,
    gamma: float = 1.0,
) -> float:
    """As `bound_in_expectation`, for noise with a deviation of at most ``sigma`` whose mean has L² norm ``offset``."""
    _check_sizes(best_error=best_error, tau=tau, sigma=sigma, offset=offset, terms=terms)
    slack = _slack(K, samples, delta, gamma)
    # Second moments of the discrete inner products of the basis with the best fit's residual, and with the noise.
    moments = slack * best_error**2 + sigma**2 * terms / samples + (1 + slack) * offset**2
    return math.sqrt(best_error**2 + 2 * moments / (1 - delta) ** 2 + 8 * tau**2 * samples**-gamma)


def bound_under_bounded_noise(
    K: float,
    terms: int,
    samples: int,
    *,
    uniform_error: float,
    largest_noise: float,
    offset: float = 0.0,
    delta: float = 0.5,
    alpha: float = 0.05,
) -> float:
    """As `bound_in_probability`, for noise within ``largest_noise`` whose mean is nowhere larger than ``offset``."""
    _check_sizes(uniform_error=uniform_error, largest_noise=largest_noise, offset=offset, terms=terms)
    _check_probable(K, samples, delta, alpha, events=3)
    noise = 2 * terms * math.log(3 * samples / alpha) * largest_noise**2 / samples + offset**2
    return math.sqrt((1 + 2 / (1 - delta)) * uniform_error**2 + 4 * (1 + delta) / (1 - delta) ** 2 * noise)
