"""The prior's compiled sums against explicit sums over all terms."""

import numpy as np
import pytest
from scipy import stats

import polyfid as pf
from polyfid.models.gp.polynomial_prior import PolynomialPrior, degree_limits
from polyfid.models.runs import Runs
from polyfid.polynomials.basis import Families

INPUTS = pf.Inputs(
    {"u": stats.uniform(), "kind": ["a", "b", "c"], "fixed": 2.0, "z": stats.norm(), "n": stats.randint(0, 3)}
)
X = INPUTS.encode(INPUTS.sample(14))
PRIOR = PolynomialPrior(Families.of(INPUTS, degree_limits(INPUTS, Runs(X, X[:, :1]))), X)
PARAMETERS = np.random.default_rng(0).normal(0, 0.4, len(PRIOR.bounds))


def all_terms(kernel):
    degrees = kernel.families.degrees
    basis = pf.Basis(kernel.families, pf.IndexSet(list(np.ndindex(*(degrees + 1)))[1:]))
    variances = [
        kernel.alone[rows[0]] if len(rows) == 1 else kernel.joint[rows].prod() * kernel.orders[int(len(rows) > 2)]
        for rows in (row[row > 0] for row in basis.table_rows)
    ]
    return basis, np.array(variances)


def test_the_kernel_is_the_sum_over_all_terms():
    kernel = PRIOR.kernel(PARAMETERS)
    basis, variances = all_terms(kernel)
    expected = basis(X) * variances @ basis(X).T
    assert variances.sum() == pytest.approx(1)
    assert kernel.matrix(X[:5], X) == pytest.approx(expected[:5])
    assert kernel.diagonal(X) == pytest.approx(expected.diagonal())
    assert np.tril(PRIOR.gram(PARAMETERS)[0]) == pytest.approx(np.tril(expected))
    weights = np.random.default_rng(1).normal(size=(14, 2))
    assert kernel.combination(X, weights)(X) == pytest.approx(expected @ weights, abs=1e-5)


def test_the_leading_terms_are_those_of_greatest_variance():
    kernel = PRIOR.kernel(PARAMETERS)
    basis, variances = all_terms(kernel)
    leading, theirs = kernel.leading_terms(60)
    assert theirs[1:] == pytest.approx(variances[basis.index_set.positions(leading.index_set[1:])])
    assert theirs.sum() > 0.999 * np.sort(variances)[-60:].sum()


def test_contrasts_share_a_variance_and_a_constant_input_has_none():
    kernel = PRIOR.kernel(PARAMETERS)
    first = kernel.families.offsets[1]
    assert list(kernel.families.degrees[[1, 2, 4]]) == [2, 0, 2]
    assert (kernel.joint[first], kernel.alone[first]) == (kernel.joint[first + 1], kernel.alone[first + 1])


def test_trimming_leaves_the_kernel_nearly_as_it_is():
    kernel = PRIOR.kernel(PARAMETERS)
    trimmed = kernel.trimmed(1e-6)
    assert len(trimmed.alone) < len(kernel.alone)
    assert trimmed.matrix(X, X) == pytest.approx(kernel.matrix(X, X), abs=1e-4)
