import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import polyfid as pf

RULES = {
    pf.tensor_product: lambda p, weights, w: max(p * weights) <= w,
    pf.total_degree: lambda p, weights, w: p @ weights <= w,
    pf.hyperbolic_cross: lambda p, weights, w: np.prod((p + 1.0) ** weights) <= w + 1,
}


@pytest.mark.parametrize("build", RULES)
@pytest.mark.parametrize("weights", [None, [1.0, 2.0, 0.75]])
def test_sets_follow_their_definitions(build, weights):
    prices = np.array(weights or [1.0] * 3)
    expected = {p for p in itertools.product(range(12), repeat=3) if RULES[build](np.array(p), prices, 5)}
    index_set = build(3, 5, weights=weights)
    assert set(index_set) == expected and len(index_set) == len(expected)
    assert index_set.is_downward_closed() and not np.asarray(index_set)[0].any()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sets(st.tuples(*[st.integers(0, 2)] * 3), min_size=1))
def test_margins_follow_their_definitions(members):
    def steps_down(p):
        return [(*p[:j], p[j] - 1, *p[j + 1 :]) in members for j in range(3) if p[j]]

    outside = [p for p in itertools.product(range(4), repeat=3) if p not in members and any(p)]
    index_set = pf.IndexSet(sorted(members))
    assert set(index_set.margin()) == {p for p in outside if any(steps_down(p))}
    assert set(index_set.reduced_margin()) == {p for p in outside if all(steps_down(p))}
    assert index_set.is_downward_closed() == all(all(steps_down(p)) for p in members)
    assert list(index_set) == sorted(members)


def test_hundreds_of_inputs():
    assert len(pf.total_degree(300, 2)) == math.comb(302, 2)
    assert pf.total_degree(200, 1) | pf.total_degree(200, 1).reduced_margin() == pf.total_degree(200, 2)


def test_a_huge_set_is_refused_with_its_size():
    with pytest.raises(pf.PolyfidError, match=f"{math.comb(110, 10):,} terms"):
        pf.total_degree(100, 10)
    with pytest.raises(pf.PolyfidError, match=f"{6**30:,} terms"):
        pf.tensor_product(30, 5)


@pytest.mark.parametrize("indices", [[[0, 1], [0, 1]], [[-1, 0]], [[0.5]], [1, 2]])
def test_bad_custom_sets_are_refused(indices):
    with pytest.raises(pf.PolyfidError, match="index set"):
        pf.IndexSet(indices)


def test_a_huge_margin_is_refused_before_it_is_listed():
    with pytest.raises(pf.PolyfidError, match="at least"):
        pf.total_degree(600, 2).margin()
