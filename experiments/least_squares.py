"""Repeated least-squares fits on fresh designs, for the experiments that study their conditioning and error."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

import polyfid as pf
from polyfid.polynomials.basis import Basis


def fit_trials(
    inputs: pf.Inputs,
    function: Callable,
    degree: int,
    n: int,
    test: tuple[np.ndarray, np.ndarray],
    *,
    method: str = "random",
    trials: int = 20,
) -> tuple[float, float]:
    """The median condition number of G, and the median RMS error at the ``test`` points and values.

    The solve keeps every singular value, so that an unstable design shows as one.
    """
    space = pf.total_degree(len(inputs), degree)
    basis, results = Basis.of(inputs, space), []
    at_test = basis(test[0])
    for seed in range(trials):
        if method == "optimal":
            design = pf.optimal_design(inputs, space, n, seed=seed)
        else:
            design = pf.sample_design(inputs, n, method=method, seed=seed)
        root = np.sqrt(design.weights)
        matrix, values = basis(design.points) * root[:, None], function(design.points) * root
        coefficients, _, _, singular = linalg.lstsq(matrix, values, cond=1e-300)
        results.append(((singular[0] / singular[-1]) ** 2, np.sqrt(np.mean((at_test @ coefficients - test[1]) ** 2))))
    return tuple(np.median(results, axis=0))


def reference(inputs: pf.Inputs, function: Callable, n: int = 2048) -> tuple[np.ndarray, np.ndarray]:
    """Test points, with the function's values there."""
    points = inputs.sample(n, seed=1000)
    return points, function(points)


def terms(d: int, degree: int) -> int:
    return len(pf.total_degree(d, degree))


def runs_by_rule(d: int, degree: int, c: float, power: int) -> int:
    """M = c (#Λ)^power, and never fewer than the terms."""
    return max(terms(d, degree), int(np.ceil(c * terms(d, degree) ** power)))


def rule_name(c: float, power: int) -> str:
    return f"M = {c:g} " + ("#Λ" if power == 1 else "(#Λ)²")
