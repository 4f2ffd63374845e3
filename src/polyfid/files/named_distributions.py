"""The distributions that an inputs file can name, and their parameters."""

import math
from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

import numpy as np
from scipy import stats

from polyfid.errors import PolyfidError
from polyfid.inputs import categories, lognormal, periodic
from polyfid.names import nearest, quoted, suggestion

_POSITIVE = ("sd", "log_sd", "scale", "shape", "alpha", "beta", "df", "kappa")
_LISTS = ("values", "probabilities", "frequencies", "directions")


def _triangular(low: float, mode: float, high: float) -> Any:
    if not low <= mode <= high:
        raise PolyfidError("mode must lie between low and high.")
    return stats.triang((mode - low) / (high - low), low, high - low)


def _truncated_normal(mean: float, sd: float, low: float = -math.inf, high: float = math.inf) -> Any:
    return stats.truncnorm((low - mean) / sd, (high - mean) / sd, mean, sd)


def _gumbel(mean: float, sd: float) -> Any:
    scale = sd * math.sqrt(6) / math.pi
    return stats.gumbel_r(mean - np.euler_gamma * scale, scale)


def _integer(low: float, high: float) -> Any:
    if low % 1 or high % 1:
        raise PolyfidError("low and high must be whole numbers.")
    return stats.randint(int(low), int(high) + 1)


def _discrete(values: list[Any], probabilities: list[float] | None = None) -> Any:
    if any(isinstance(value, str) for value in values):
        raise PolyfidError('values must be numbers. For labels, use dist = "categories".')
    numbers = [_number("each of values", value) for value in values]
    weights = np.ones(len(numbers)) if probabilities is None else np.array(probabilities)
    return stats.rv_discrete(values=(numbers, weights / weights.sum()))()


def _sectors(frequencies: list[Any], directions: list[Any] | None) -> Any:
    if directions is not None and not len(set(directions)) == len(directions) == len(frequencies):
        raise PolyfidError("directions needs one entry for each of frequencies, each given once.")
    return frequencies if directions is None else dict(zip(directions, frequencies, strict=True))


# Each name has one or more forms, whose arguments are the keys in the file.
DISTRIBUTIONS: dict[str, tuple[Callable[..., Any], ...]] = {
    "uniform": (lambda low, high: stats.uniform(low, high - low),),
    "normal": (lambda mean, sd: stats.norm(mean, sd),),
    "lognormal": (lognormal, lambda log_mean, log_sd: stats.lognorm(log_sd, scale=math.exp(log_mean))),
    "loguniform": (lambda low, high: stats.loguniform(low, high),),
    "triangular": (_triangular,),
    "beta": (lambda alpha, beta, low=0.0, high=1.0: stats.beta(alpha, beta, low, high - low),),
    "gamma": (
        lambda shape, scale, loc=0.0: stats.gamma(shape, loc, scale),
        lambda mean, sd: stats.gamma((mean / sd) ** 2, scale=sd**2 / mean),
    ),
    "weibull": (lambda shape, scale, loc=0.0: stats.weibull_min(shape, loc, scale),),
    "gumbel": (_gumbel, lambda loc, scale: stats.gumbel_r(loc, scale)),
    "truncated_normal": (_truncated_normal,),
    "student_t": (lambda df, loc=0.0, scale=1.0: stats.t(df, loc, scale),),
    "periodic": (
        lambda low, high: periodic(low, high),
        lambda low, high, frequencies, directions=None: periodic(low, high, _sectors(frequencies, directions)),
        lambda low, high, mean, sd: periodic(low, high, stats.norm(mean, sd)),
        lambda low, high, mean, kappa: periodic(low, high, stats.vonmises(kappa, mean, (high - low) / (2 * math.pi))),
    ),
    "integer": (_integer,),
    "discrete": (_discrete,),
    "categories": (lambda values, probabilities=None: categories(values, probabilities),),
}
_SYNONYMS = {"gaussian": "normal", "categorical": "categories", "integers": "integer", "circular": "periodic"}


def named_distribution(dist: str, parameters: Mapping[str, Any]) -> Any:
    """The distribution called ``dist``, in a form that ``Inputs`` takes."""
    squeezed = "".join(filter(str.isalnum, dist.casefold()))
    name = {own.replace("_", ""): own for own in DISTRIBUTIONS}.get(squeezed) or _SYNONYMS.get(squeezed)
    if name:
        forms = [_arguments(form) for form in DISTRIBUTIONS[name]]
        build = DISTRIBUTIONS[name][_matching_form(name, forms, parameters)]
    else:
        build = _scipy_family(dist)
        shapes = dict.fromkeys(build.shapes.replace(" ", "").split(",") if build.shapes else (), True)
        placement = ("loc", "scale") if isinstance(build, stats.rv_continuous) else ("loc",)
        _matching_form(dist, [shapes | dict.fromkeys(placement, False)], parameters)
    values = _checked(parameters, positive=_POSITIVE if name else ("scale",))
    try:
        distribution = build(**values)
        valid = name in ("categories", "periodic") or not np.isnan(distribution.support()).any()
    except ArithmeticError:
        valid = False
    if not valid:
        given = ", ".join(f"{key} = {value}" for key, value in parameters.items())
        raise PolyfidError(f"there is no {dist} distribution with {given}. Check the signs and ranges.")
    return distribution


def _arguments(form: Callable[..., Any]) -> dict[str, bool]:
    """Each argument's name, and whether it is required."""
    return {name: argument.default is argument.empty for name, argument in signature(form).parameters.items()}


def _scipy_family(dist: str) -> Any:
    families = {
        name: family
        for name, family in vars(stats).items()
        if isinstance(family, stats.rv_continuous | stats.rv_discrete)
    }
    name = dist.strip().casefold().removeprefix("scipy.").removeprefix("stats.")
    if name in families:
        return families[name]
    match = nearest(name, DISTRIBUTIONS) or nearest(name, families, cutoff=0.8)
    hint = (
        f'Did you mean "{match}"?'
        if match
        else f"Use {quoted(DISTRIBUTIONS, most=len(DISTRIBUTIONS))}, or a name from scipy.stats."
    )
    raise PolyfidError(f'"{dist}" is not a known distribution. {hint}')


def _matching_form(name: str, forms: list[dict[str, bool]], parameters: Mapping[str, Any]) -> int:
    """Which of the forms the parameters fill."""
    form = max(forms, key=lambda form: len(form.keys() & parameters.keys()))
    usage = "; or ".join(", ".join(key if needed else f"[{key}]" for key, needed in each.items()) for each in forms)
    for key in parameters:
        if key not in form:
            hint = suggestion(key, [*form, "unit"]) + " " if nearest(key, [*form, "unit"]) else ""
            raise PolyfidError(f'"{key}" does not belong here. {hint}{name} takes {usage}.')
    if missing := [key for key, needed in form.items() if needed and key not in parameters]:
        raise PolyfidError(f"{quoted(missing)} must be given. {name} takes {usage}.")
    return forms.index(form)


def _number(key: str, value: Any) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise PolyfidError(f"{key} must be a finite number, such as 1.5 or 210e3, not {value!r}.")
    return number


def _checked(parameters: Mapping[str, Any], positive: tuple[str, ...]) -> dict[str, Any]:
    values: dict[str, Any] = {key: value if key in _LISTS else _number(key, value) for key, value in parameters.items()}
    for key, value in values.items():
        if key in positive and value <= 0:
            raise PolyfidError(f"{key} must be above zero, not {value:g}.")
        if key in _LISTS and not (isinstance(value, list) and value and all(np.isscalar(item) for item in value)):
            raise PolyfidError(f"{key} must be a list in square brackets, with at least one entry.")
    if values.get("low", -math.inf) >= values.get("high", math.inf):
        raise PolyfidError(f"low ({values['low']:g}) must be below high ({values['high']:g}).")
    if len(set(values.get("values", ()))) != len(values.get("values", ())):
        raise PolyfidError("values holds an entry twice. Keep one.")
    if "probabilities" in values:
        weights = [_number("each of probabilities", weight) for weight in values["probabilities"]]
        if len(weights) != len(values["values"]) or min(weights) <= 0 or abs(sum(weights) - 1) > 0.011:
            raise PolyfidError("probabilities needs one positive number for each of values, and they must sum to 1.")
        values["probabilities"] = [weight / sum(weights) for weight in weights]
    return values
