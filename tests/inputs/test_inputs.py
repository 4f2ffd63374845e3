import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polyfid as pf
from polyfid.archive.container import read_archive, write_archive
from polyfid.inputs.marginals import ARCSINH, LINEAR, LOGARITHMIC


def test_lognormal_takes_its_own_mean_and_deviation():
    distribution = pf.lognormal(mean=500, sd=270)
    assert (np.log(distribution.median()), distribution.args[0]) == pytest.approx((6.086667, 0.505848), abs=5e-7)
    assert (distribution.mean(), distribution.std()) == pytest.approx((500, 270))


@pytest.mark.parametrize(
    "distribution",
    [
        stats.norm(loc=3, scale=2),
        stats.beta(2, b=5, loc=1),
        stats.gumbel_r(10, 3),
        stats.Normal(mu=3, sigma=2),
        stats.Uniform(a=-1, b=4),
        stats.truncate(stats.Normal(), -1, 2),
        stats.rv_histogram(([1, 3, 2], [0, 1, 2, 4]), density=False),
        stats.poisson(4, loc=2),
        stats.randint(0, 10**9),
        stats.rv_discrete(values=([1, 2.5, 4], [0.2, 0.3, 0.5])),
    ],
    ids=lambda distribution: type(getattr(distribution, "dist", distribution)).__name__,
)
def test_samples_follow_the_distribution_before_and_after_saving(distribution, tmp_path):
    inputs = pf.Inputs({"x": distribution})
    sample = inputs.sample(2**14)[:, 0]
    assert sample.mean() == pytest.approx(distribution.mean(), abs=2e-3 * sample.std())
    assert sample.var() == pytest.approx(
        distribution.var() if hasattr(distribution, "var") else distribution.variance(), rel=5e-3
    )
    write_archive(tmp_path / "inputs", inputs)
    np.testing.assert_allclose(read_archive(tmp_path / "inputs").sample(2**14)[:, 0], sample, atol=2e-3 * sample.std())


@pytest.mark.parametrize("method", ["sobol", "random"])
def test_a_longer_sample_starts_with_the_shorter(method):
    inputs = pf.Inputs({"a": stats.norm(), "b": stats.uniform()})
    np.testing.assert_array_equal(inputs.sample(50, method=method)[:20], inputs.sample(20, method=method))
    assert not np.array_equal(inputs.sample(20, method=method), inputs.sample(20, method=method, seed=1))


def test_a_latin_sample_fills_every_stratum():
    sample = pf.Inputs({"a": stats.uniform(), "b": stats.uniform()}).sample(17, method="lhs")
    np.testing.assert_array_equal(np.sort(np.floor(17 * sample), axis=0).T, [np.arange(17)] * 2)


def test_the_copula_gives_the_rank_correlation_of_its_closed_form():
    inputs = pf.Inputs({"a": stats.expon(), "b": stats.uniform(), "c": stats.norm()}, correlation={("b", "a"): 0.6})
    ranks = stats.spearmanr(inputs.sample(2**13)).statistic
    assert ranks[0, 1] == pytest.approx(6 / np.pi * np.arcsin(0.3), abs=2e-3)
    assert abs(ranks[0, 2]) < 2e-3


@pytest.mark.parametrize(
    ("distribution", "kind"),
    [
        (stats.t(3), ARCSINH),
        (stats.pareto(4), ARCSINH),
        (stats.lognorm(1.5), LOGARITHMIC),
        (stats.gumbel_r(), LINEAR),
        (stats.weibull_min(1.5), LINEAR),
        (stats.laplace(), LINEAR),
    ],
)
def test_only_heavy_tails_are_mapped(distribution, kind):
    assert pf.Inputs({"x": distribution}).marginals[0].variable_map.kind == kind


def test_categories_go_to_codes_and_back():
    inputs = pf.Inputs({"alloy": ["steel", "brass"], "n": stats.randint(1, 4)})
    sample = inputs.sample(16)
    assert set(sample[:, 0]) == {"steel", "brass"} and set(sample[:, 1]) == {1, 2, 3}
    np.testing.assert_array_equal(inputs.decode(inputs.encode(sample)), sample)
    with pytest.raises(pf.PolyfidError, match=r'"alloy": "steal".*"steel"'):
        inputs.encode(pd.DataFrame({"n": [1], "alloy": ["steal"]}))


def test_ranges_come_from_data_and_a_stray_word_is_no_category():
    inputs = pf.Inputs.from_data(pd.DataFrame({"a": [2.0, 5, 3], "b": [1.0, 1, 1], "c": ["u", "v", "u"]}))
    assert [marginal.support for marginal in inputs.marginals] == [(2, 5), (1, 1), (0, 1)]
    with pytest.raises(pf.PolyfidError, match=r'"a", row 8: "n/a\*"'):
        pf.Inputs.from_data(pd.DataFrame({"a": [*"1234567", "n/a*"]}))


@pytest.mark.parametrize(
    ("distributions", "correlation", "message"),
    [
        ({"a": (0, 1)}, None, '"a".*range'),
        ({"a": stats.norm(0, -1)}, None, '"a".*not valid'),
        ({"a": stats.beta}, None, '"a".*parameters'),
        ({"load": stats.norm(), "b": stats.norm()}, {("laod", "b"): 0.3}, 'Did you mean "load"'),
        ({"a": stats.norm(), "b": ["u", "v"]}, {("a", "b"): 0.3}, "no order"),
        (dict.fromkeys("abc", stats.norm()), {("a", "b"): 0.9, ("b", "c"): 0.9}, "cannot all hold"),
    ],
)
def test_mistakes_are_named(distributions, correlation, message):
    with pytest.raises(pf.PolyfidError, match=message):
        pf.Inputs(distributions, correlation=correlation)
