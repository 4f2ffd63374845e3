import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import ndtr, ndtri

import polyfid as pf
from benchmarks.studies import optimization as study
from benchmarks.studies.optimization import between

SQUARE = {"a": between(0, 1), "b": between(0, 1)}


@pytest.fixture(scope="module")
def bowl(exact):
    def outputs(a, b):
        return {"near": a**2 + b**2, "far": (a - 1) ** 2 + (b - 1) ** 2, "huge": 1e12 + 1e9 * a * b, "tiny": 1e-9 * a}

    return exact(SQUARE, outputs)


@pytest.fixture(scope="module")
def loaded(exact):
    distributions = {"a": between(0, 8), "b": between(0, 8), "p": stats.norm(1, 0.3), "q": stats.norm(0, 0.4)}
    return exact(distributions, lambda a, b, p, q: {"cost": a**2 + b**2, "margin": a + b - p - q, "swing": (a - 2) * p})


@pytest.mark.parametrize(
    ("question", "point"),
    [
        ({"output": "near", "constraints": "a + 2 * b >= 1"}, (0.2, 0.4)),
        ({"output": "near", "constraints": ["huge == 1.00025e12"]}, (0.5, 0.5)),
        ({"output": "huge", "goal": "maximum", "constraints": ["tiny <= 3e-10", "near <= 0.25"]}, (0.3, 0.4)),
        ({"output": "far", "constraints": "a <= 0.2 or b <= 0.6"}, (1, 0.6)),
        ({"output": "a - log(b - 0.5)", "constraints": "far <= 0.25"}, (0.5, 1)),
        ({"output": "a", "constraints": "(a - 0.7)^2 + (b - 0.3)^2 <= 1e-6"}, (0.699, 0.3)),
        ({"output": "near", "design": ["a"], "constraints": "P(a + b > 1.5) == 0.2"}, (0.7,)),
        ({"output": 1, "design": {"a": (0, 0.7), "b": (0.1, 0.1)}}, (0.7, 0.1)),
        ({"output": "far", "inputs": {"a": between(0.1, 0.3)}}, (0.3, 1)),
    ],
)
def test_the_optimum_is_the_closed_form(bowl, question, point):
    best = pf.optimize(bowl, **question)
    assert best.feasible and all(each.holds for each in best.constraints)
    np.testing.assert_allclose(list(best.point.values()), point, atol=5e-4 if "design" in question else 5e-5)


def test_the_result_says_what_is_active_and_pickles(bowl):
    best = pickle.loads(pickle.dumps(pf.optimize(bowl, output="far", constraints=["0.1 <= a <= 0.4", "near < 5"])))
    assert best.active == ("a <= 0.4",) and best.at_bounds == ("b",)
    assert best.interval[0] <= best.value == pytest.approx(0.36) and best.outputs["near"] == pytest.approx(1.16)
    assert str(best).startswith("The minimum of far is 0.36") and best.to_frame().far[0] == best.value


def test_an_infeasible_problem_gives_its_nearest_miss(bowl):
    with pytest.warns(pf.PolyfidWarning, match='infeasible.*"near >= 3"'):
        best = pf.optimize(bowl, output="tiny", constraints=["near >= 3", "a >= 0.5"])
    assert not best.feasible and best.point == {"a": 1, "b": 1} and str(best).startswith("Infeasible")
    assert [each.probability for each in best.constraints] == [0, 1]


def test_the_best_of_many_valleys_is_found():
    inputs = pf.Inputs({f"x{j}": between(-5, 5) for j in range(10)})
    X, terms = (
        inputs.sample(200),
        pf.IndexSet(np.vstack([np.zeros((1, 10)), *(k * np.eye(10) for k in range(1, 5))]).astype(int)),
    )
    model = pf.PolynomialChaos(inputs, index_set=terms).fit(X, (X**4 - 16 * X**2 + 5 * X).sum(axis=1) / 2)
    assert pf.optimize(model).value == pytest.approx(-391.66166, rel=1e-6)


def test_whole_categorical_and_periodic_inputs():
    metals = {"steel": 1.0, "tin": 0.6, "gold": 1.3}
    inputs = pf.Inputs(
        {"x": between(0, 2), "n": stats.randint(1, 9), "metal": list(metals), "turn": pf.periodic(0, 360)}
    )
    x, n, metal, turn = (X := inputs.sample(120)).T
    strength = np.array([metals[each] for each in metal])
    Y = pd.DataFrame(
        {"cost": x + 0.3 * n - np.cos(np.radians(turn.astype(float) - 357)), "s": x * n * strength}, dtype=float
    )
    best = pf.optimize(
        pf.PolynomialChaos(inputs).fit(X, Y), output="cost", constraints=["s >= 3", "metal != 'gold'", "n > 3"]
    )
    least = min((3 / (n * metals[m]) + 0.3 * n - 1, n, m) for n, m in product(range(4, 9), ["steel", "tin"]))
    assert (best.value, best.point["n"], best.point["metal"]) == (pytest.approx(least[0], abs=1e-3), *least[1:])
    assert type(best.point["n"]) is int and best.point["turn"] == pytest.approx(357, abs=0.2)


def test_a_knapsack_of_whole_inputs(exact):
    weights, values = np.array([[7, 3, 9, 4, 11, 6, 8, 5], [10, 4, 13, 5, 17, 8, 11, 7]])
    model = exact({f"n{j}": stats.randint(0, 6) for j in range(8)}, lambda *n: {"w": weights @ n, "v": values @ n}, 1)
    least = optimize.milp(-values, constraints=(weights, 0, 101), integrality=1, bounds=(0, 5)).fun
    assert pf.optimize(model, output="-v", constraints="w <= 101").value == pytest.approx(least, rel=0.01)


def test_a_table_gives_the_ranges_the_counts_and_the_sum():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.dirichlet([2, 2, 2], 60), columns=["x", "y", "z"]).assign(n=generator.integers(1, 5, 60))
    model = pf.PolynomialChaos().fit(X, ((X.x - 0.2) ** 2 + (X.y - 0.5) ** 2 + (X.n - 2.4) ** 2).to_numpy())
    # The output has no name, so it is y too.
    best = pf.optimize(model, constraints="y <= 0.4")
    assert best.point == pytest.approx({"x": 0.2, "y": 0.4, "z": 0.4, "n": 2}, abs=1e-3)


def test_it_keeps_out_of_failed_runs():
    X = pf.Inputs(SQUARE).sample(60)
    reach = X @ [1, 0.4]
    with pytest.warns(pf.PolyfidWarning, match="fill a region"):
        model = pf.PolynomialChaos(pf.Inputs(SQUARE)).fit(X, np.where(reach < 0.9, -reach, np.nan))
    best = pf.optimize(model)
    # The prediction falls to -1.4. At the top edge, the runs put the boundary between 0.87 and 1.1.
    assert -1 < best.value < -0.8 and "beside the region" in best.notes[0]


def test_it_does_not_run_off_to_where_the_model_knows_nothing():
    inputs, x = pf.Inputs({"x": between(0, 3)}), np.linspace(0, 1, 14)[:, None]
    y = (np.sin(9 * x) - 0.2 * x).ravel()
    model = pf.PolynomialChaos(inputs, index_set=pf.total_degree(1, 7)).fit(x, y)
    wild = np.abs(model.predict([[3.0]]))
    ends = [pf.optimize(model, goal=goal) for goal in ("minimum", "maximum")]
    assert wild > 100 and all(best.point["x"] < 1.2 and abs(best.value) < 1.5 for best in ends)


def test_a_bounded_output_and_a_curve_as_constraints():
    inputs = pf.Inputs(SQUARE)
    a, b = (X := inputs.sample(40)).T
    model = pf.PolynomialChaos(inputs).fit(
        X, pd.Series(np.maximum(a + 2 * b - 1.8, 0), name="damage"), bounds=(0, None)
    )
    assert pf.optimize(model, output="-a - b", constraints="damage <= 0").value == pytest.approx(-1.4, abs=0.01)
    failing = pf.reliability(model, "damage <= 0")
    assert failing.probability == pytest.approx(0.35, abs=0.01) and failing.importance["b"] > 0.7
    curve = pd.DataFrame({f"u[{t:g}]": a * t + b * 4 * t * (1 - t) for t in np.linspace(0, 1, 5)})
    best = pf.optimize(pf.PolynomialChaos(inputs).fit(X, curve), output="-a - b", constraints="u <= 0.8")
    assert best.value == pytest.approx(-0.8 / 0.75, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "allowed"),
    [("P(margin < 0) <= 10%", 0.1), ("1 - P(margin >= 0) < 1e-3", 1e-3), ("-6 >= log10(P(margin < 0))", 1e-6)],
)
def test_a_bound_on_a_probability(loaded, text, allowed):
    best = pf.optimize(loaded, output="cost", design=["a", "b"], constraints=text)
    true = ndtr((1 - sum(best.point.values())) / 0.5)
    assert true == pytest.approx(allowed, rel=0.03) and best.point["a"] == pytest.approx(best.point["b"], rel=0.01)
    assert best.constraints[0].holds and best.constraints[0].active


def test_quantiles_scatter_and_a_probability_as_the_objective(loaded):
    design = {"a": {"scatter": stats.norm(0, 0.1), "relative": True}, "b": (0, 0)}
    best = pf.optimize(loaded, output="a", design=design, constraints="quantile(margin, 1e-4) >= 1")
    a = best.point["a"]
    assert a - 1 + ndtri(1e-4) * np.hypot(0.1 * a, 0.5) == pytest.approx(1, abs=0.01)
    best = pf.optimize(loaded, output="P(margin < 0)", design=["a", "b"], constraints="cost <= 4.5")
    assert best.value == pytest.approx(ndtr(-4), rel=0.03)
    assert pf.optimize(loaded, output="std(swing)", design=["a"]).point["a"] == pytest.approx(2, abs=1e-3)


def test_the_nearest_miss_of_a_probability_fails_least_often(loaded):
    with pytest.warns(pf.PolyfidWarning, match="infeasible"):
        best = pf.optimize(loaded, output="cost", design=["a", "b"], constraints="P(0 < margin < 2) >= 0.999")
    assert best.constraints[0].value == pytest.approx(1 - 2 * ndtr(-2), abs=2e-3)


def test_the_cantilever_of_the_reliability_literature():
    best = pf.optimize(study.CANTILEVER.fitted(70), **study.CANTILEVER_QUESTION)
    assert best.value == pytest.approx(9.52, rel=0.015)


def test_a_robust_optimum_agrees_with_brute_force():
    case, scatter, _ = study.ROBUST[2]
    best = pf.optimize(case.fitted(60), **study.robust_question(scatter))
    value, probability = study.robust_truth(case, scatter, best.point, 1 << 16)
    assert [value, best.value] == pytest.approx([study.brute_force(case, scatter)] * 2, rel=0.005)
    assert probability == pytest.approx(study.ALLOWED, rel=0.15)


@pytest.mark.filterwarnings("ignore:The problem is infeasible")
def test_intervals_and_confidence_hold_on_poor_surrogates():
    case, covered, met = study.ROBUST[3][0], [], []
    for seed in range(5):
        model = case.fitted(14, seed)
        best = pf.optimize(model, output="f", constraints="g >= 0.5", confidence=0.9)
        truth = case.formula(*best.point.values())
        covered.append(best.interval[0] <= truth["f"] <= best.interval[1])
        met.append(truth["g"] >= 0.5)
        assert (best.constraints[0].probability >= 0.9) == best.feasible
    assert sum(covered) >= 4 and sum(met) >= 4


def test_a_front_is_the_closed_form_and_evenly_filled(bowl):
    found = pf.optimize(bowl, output=["near", "-far"], goal=["minimum", "maximum"], constraints="a <= 0.9")
    front = found.front
    inside = front[front.a < 0.89]
    np.testing.assert_allclose(np.sqrt(inside.near) + np.sqrt(inside.far), np.sqrt(2), atol=1e-4)
    assert (
        front.near.is_monotonic_increasing
        and front.near.diff().max() < 0.08
        and front.far.min() == pytest.approx(0.01, abs=1e-4)
    )
    assert (front.near_lower <= front.near).all() and (front.probability_feasible == 1).all()
    assert found.point["a"] == pytest.approx(0.5, abs=0.05) and len(found.value) == 2


def test_three_objectives_reach_every_corner(bowl):
    front = pf.optimize(bowl, output=["near", "far", "(a - 1)^2 + b^2"], effort=0.3).front
    assert (front.b <= front.a + 1e-3).all() and len(front) > 20
    assert (front[["near", "far", "(a - 1)^2 + b^2"]].min() < 1e-4).all()


def test_cost_against_reliability(loaded):
    front = pf.optimize(loaded, output=["cost", "P(margin < 0)"], design={"a": (0, 2), "b": (0, 2)}, effort=0.25).front
    np.testing.assert_allclose(front["P(margin < 0)"], ndtr((1 - np.sqrt(2 * front.cost)) / 0.5), rtol=0.1)
    assert len(front) >= 6


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ({"output": "near", "confidence": 95}, "give 0.95"),
        ({"output": "sqrt(-1 - a)"}, "no finite number"),
        ({"output": "near", "design": {"a": stats.norm(0.5, 0.01)}}, "must lie about 0"),
        ({"output": "near", "inputs": {"c": 1}}, '"c" is not an input'),
    ],
)
def test_bad_arguments_are_refused(bowl, question, words):
    with pytest.raises(pf.PolyfidError, match=words):
        pf.optimize(bowl, **question)


def test_an_input_and_an_unnamed_output_are_not_confused():
    inputs = pf.Inputs({"x": stats.uniform(), "y": stats.uniform()})
    X = inputs.sample(20)
    model = pf.PolynomialChaos(inputs).fit(X, 5 + np.square(X - 1).sum(axis=1))
    assert pf.optimize(model, constraints=["x + y <= 1"]).point == pytest.approx({"x": 0.5, "y": 0.5}, abs=1e-4)
    with pytest.raises(pf.PolyfidError, match="both an input and an output"):
        pf.optimize(model, design=["x"], constraints=["P(x + y > 1.2) <= 0.1"])
