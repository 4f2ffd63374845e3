"""Named random inputs, their dependence, and the map to reference variables."""

from polyfid.inputs.circular import periodic
from polyfid.inputs.distributions import lognormal
from polyfid.inputs.inputs import Inputs
from polyfid.inputs.marginals import categories

__all__ = ["Inputs", "categories", "lognormal", "periodic"]
