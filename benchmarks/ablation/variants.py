"""The default model with one part taken out, or with other priors."""

import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from unittest import mock

from polyfid.models.gp import inference
from polyfid.models.gp.structure import POLYNOMIAL, RIDGES, STATIONARY, Structure

COMPONENTS = (
    "trend",
    "curvature",
    "each curvature",
    "each scale",
    "interactions",
    "between values",
    "never together",
    "tied inputs",
    "unvisited end",
    "linear scale",
    "polynomial link",
    "Matérn link",
    "borrowed",
)
PRIORS = {
    "components.CURVATURE": 3.0,
    "components.INTERACTIONS": 3.0,
    "components.DECAY": 1.7,
    "components._MINOR": 2.0,
    "variances._DEVIATION": 1.4,
    "variances._LEARNED_DEVIATION": 1.7,
    "variances._CHANCE_OF_NOISE": 3.0,
    "variances._SLIGHT": 2.0,
    "evidence._NOISE_SLOPE": 1.7,
    "evidence._SHARE_SLOPE": 2.0,
    "stationary_prior._RIDGE_SLOPE": 1.5,
    "stationary_prior._WARP_SLOPE": 1.7,
    "stationary_prior._SPREAD_SLOPE": 1.5,
    "amplitude._SLOPE": 1.5,
    "space_mapping._USUAL_SHIFT": 1.5,
    "space_mapping._USUAL_RATE": 1.4,
    "inference._RUNS_FOR_THE_SCALE": 2.0,
    "inference._MOST_HIDDEN": 1.2,
    "inference._WIDER_THAN_LAPLACE": 2.0,
    "averaging._EVIDENCE": 1.5,
    "averaging._POWER": 1.4,
}
"""Each constant, and the factor by which it is worth varying."""


@contextmanager
def changed(path: str, change: Callable) -> Iterator[None]:
    """``path`` is a module's last name and one of its names. The value changes wherever it was imported."""
    home, name = path.split(".")
    modules = [module for key, module in sys.modules.items() if key.startswith("polyfid.models.")]
    old = next(getattr(module, name) for module in modules if module.__name__.endswith(f".{home}"))
    with ExitStack() as stack:
        for module in modules:
            if getattr(module, name, None) is old:
                stack.enter_context(mock.patch.object(module, name, change(old)))
        yield


def without_component(name: str) -> AbstractContextManager:
    every = inference.fixed_components
    return mock.patch.object(
        inference, "fixed_components", lambda *args: [each for each in every(*args) if not each.name.startswith(name)]
    )


def with_kernels(*learned: str) -> AbstractContextManager:
    return mock.patch("polyfid.models.selection.auto.Structure", partial(Structure, learned=learned))


PARTS: dict[str, Callable[[], AbstractContextManager]] = {
    "the polynomial kernel": partial(with_kernels, STATIONARY, RIDGES),
    "learned directions": partial(with_kernels, STATIONARY, POLYNOMIAL),
    "the difference of one sign": partial(changed, "difference.by_difference", lambda _: lambda *_: []),
    "shifted inputs": partial(changed, "space_mapping.by_shifting", lambda _: lambda *_: []),
    "other scales of the output": partial(changed, "transforms.scales_worth_trying", lambda _: lambda _: []),
    "explicit polynomials": partial(changed, "search.rival_polynomial", lambda _: lambda *_: None),
    "averaging": partial(changed, "averaging._LEAST_WEIGHT", lambda _: 1.0),
    "the allowance for tuning": partial(changed, "inference._MOST_HIDDEN", lambda _: 0.0),
    "the hyperparameters' variance": partial(changed, "inference._WIDER_THAN_LAPLACE", lambda _: 0.0),
    "heavy tails": partial(changed, "inference.MOST_DEGREES_OF_FREEDOM", lambda _: 1000),
} | {name: partial(without_component, name) for name in COMPONENTS}


@contextmanager
def with_priors(signs: Sequence[float]) -> Iterator[None]:
    """Each of ``PRIORS`` multiplied or divided by its factor."""
    with ExitStack() as stack:
        for (path, factor), sign in zip(PRIORS.items(), signs, strict=True):
            stack.enter_context(changed(path, partial(operator.mul, factor**sign)))
        yield
