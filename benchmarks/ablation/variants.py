"""The default model with one part taken out, or one prior changed."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from unittest import mock

from polyfid.models.gp import inference
from polyfid.models.gp.structure import POLYNOMIAL, RIDGES, STATIONARY, Structure

COMPONENTS = (
    "trend",
    "curvature",
    "each curvature",
    "interactions",
    "between values",
    "tied inputs",
    "unvisited end",
    "linear scale",
    "polynomial link",
    "Matérn link",
    "borrowed",
)
PRIORS = (
    "components.CURVATURE",
    "components.INTERACTIONS",
    "components.DECAY",
    "components._MINOR",
    "variances._DEVIATION",
    "variances._CHANCE_OF_NOISE",
    "evidence._NOISE_SLOPE",
    "inference._RUNS_FOR_THE_SCALE",
    "averaging._EVIDENCE",
    "averaging._POWER",
)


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
    "other scales of the output": partial(changed, "transforms.scales_worth_trying", lambda _: lambda _: []),
    "explicit polynomials": partial(changed, "search.rival_polynomial", lambda _: lambda *_: None),
    "averaging": partial(changed, "averaging._LEAST_WEIGHT", lambda _: 1.0),
    "the allowance for tuning": partial(changed, "inference._MOST_HIDDEN", lambda _: 0.0),
    "heavy tails": partial(changed, "inference.MOST_DEGREES_OF_FREEDOM", lambda _: 1000),
} | {name: partial(without_component, name) for name in COMPONENTS}
CHANGES: dict[str, Callable[[], AbstractContextManager]] = {
    f"`{path}` × {factor:g}": partial(changed, path, factor.__mul__) for path in PRIORS for factor in (0.5, 2.0)
}
