"""Gradients, noise and bounds as users give them, and the polynomials that are fitted to them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score

import polyfid as pf
from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.models.chaos.equations import Equations
from polyfid.models.chaos.generalised import Generalised, prior_misfits
from polyfid.models.chaos.sparse import fit_sparse
from polyfid.models.data_validation import validate_data
from polyfid.models.distinct import DistinctRuns
from polyfid.models.runs import Runs
from polyfid.polynomials.basis import Basis

INPUTS = pf.Inputs({"alpha": stats.uniform(0, 10), "mach": stats.uniform(0.3, 0.5), "E": stats.uniform(1e11, 1e11)})
X, NEW = INPUTS.sample(20), INPUTS.sample(200, seed=1)
FRAME = INPUTS.to_frame(X)
CUBIC = pf.total_degree(3, 3)


def cubic(X):
    return (X[:, 0] / 5) ** 3 + X[:, 0] * X[:, 1] - X[:, 2] / 1e11 * X[:, 1] ** 2


def smooth(X):
    return np.exp(X[:, 0] / 8) * np.cos(2 * X[:, 1]) + 1e11 / X[:, 2]


def slopes(function, X):
    return np.stack([function(X + 1e-20j * step).imag / 1e-20 for step in np.eye(X.shape[1])], axis=-1)


def error(model, function, points=NEW):
    return np.sqrt(np.mean((model.predict(points) - function(points)) ** 2)) / function(points).std()


def checked(X, y, low=(), inputs=INPUTS, **given):
    return validate_data(X, y, None, inputs, low, None, **given)


Y = pd.DataFrame({"CD": smooth(X), "CL": cubic(X)})
G = np.stack([slopes(smooth, X), slopes(cubic, X)], axis=1)
PAIRS = {(output, name): G[:, k, j] for k, output in enumerate(Y) for j, name in enumerate(INPUTS.names)}


@pytest.mark.parametrize(
    "given",
    [
        G,
        G.tolist(),
        PAIRS,
        pd.DataFrame(PAIRS).iloc[:, ::-1],
        pd.DataFrame({f"d{output}/d{name}": values for (output, name), values in PAIRS.items()}),
        pd.concat([FRAME, Y, pd.DataFrame({f"d{o}_d{name}": values for (o, name), values in PAIRS.items()})], axis=1),
        {"CL": G[:, 1], "CD": pd.DataFrame(G[:, 0], columns=INPUTS.names).iloc[:, ::-1]},
        {name: G[:, :, j] for j, name in enumerate(INPUTS.names)},
    ],
)
def test_every_form_of_gradients_gives_the_same_array(given):
    np.testing.assert_array_equal(checked(FRAME, Y, gradients=given).task.runs.gradients, G)


def test_what_is_not_given_or_cannot_exist_is_unknown():
    table = FRAME.assign(alloy=["tin", "zinc"] * 10)
    y = Y.CD.mask(Y.index == 3)
    for given in (G[:, 0], np.column_stack([G[:, 0], np.zeros(20)]), dict(zip(FRAME, G[:, 0].T, strict=True))):
        found = checked(table, y, inputs=None, gradients=given).task.runs.gradients[:, 0]
        np.testing.assert_array_equal(found, np.column_stack([np.delete(G[:, 0], 3, axis=0), np.full(19, np.nan)]))


@pytest.mark.parametrize("form", [lambda level: level, lambda level: [level], lambda level: {"euler": level}])
def test_a_cheap_level_has_its_own_inputs_and_order_of_outputs(form):
    level = {"X": FRAME[["alpha", "mach"]], "y": Y[["CL", "CD"]], "gradients": G[:, ::-1, :2], "noise": {"CL": 0.1}}
    (cheap,) = checked(FRAME[:8], Y[:8], form(level)).task.cheap
    np.testing.assert_array_equal(cheap.gradients[:, :, :2], G[:, :, :2])
    assert np.isnan(cheap.gradients[:, :, 2]).all()
    np.testing.assert_array_equal(cheap.noise, np.tile([np.nan, 0.1], (20, 1)))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"gradients": G.swapaxes(1, 2)}, r"needs \(20, 2, 3\).*another order"),
        ({"gradients": G[:, 0]}, r"needs \(20, 2, 3\)"),
        ({"gradients": {"dCD/dalfa": G[:, 0, 0]}}, 'Did you mean "dCD/dalpha"'),
        ({"gradients": pd.DataFrame(G[:, 0], columns=INPUTS.names)}, "Name the output too"),
        ({"gradients": {"dCD/dalpha": G[:5, 0, 0]}}, "for 20 runs"),
        ({"gradients": pd.DataFrame(PAIRS)[::-1]}, "different orders"),
        ({"noise": -0.1}, "from 0 up"),
        ({"noise": np.ones(7)}, "each of the 20 runs"),
        ({"noise": {"CM": 1}}, '"CM" is not an output'),
        ({"bounds": {"CL": (1, 0)}}, "least and the greatest"),
        ({"bounds": 0}, "least and the greatest"),
        ({"bounds": {"CL": (None, 1)}}, r'"CL", row \d+: .* outside its bounds'),
        ({"low": [{"X": X, "y": Y, "gradient": G}]}, 'Did you mean "gradients"'),
        ({"low": {"X": X, "gradients": G}}, '"y" is missing'),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(PolyfidError, match=message):
        checked(FRAME, Y, **given)


def test_rounding_past_a_bound_is_put_on_it():
    y = np.r_[-1e-9, np.arange(1.0, 20)]
    task = checked(X, y, bounds=(0, None)).task
    assert (task.runs.Y.min(), task.bounds.tolist()) == (0, [[0], [np.inf]])


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ([-1, 1, 1], 'by "alpha" contradict .* wrong sign'),
        ([180 / np.pi, 1, 1], 'by "alpha" contradict .* per radian'),
        ([1, 0, 1], 'by "mach" contradict'),
        ([-1, -1, -1], 'by "alpha", "mach", "E" contradict .* wrong sign'),
        ([10, 0.5, 1e11], '"E"'),
    ],
)
def test_derivatives_that_contradict_the_values_are_named_and_set_aside(factors, message):
    with pytest.warns(PolyfidWarning) as warnings:
        model = pf.PolynomialChaos(INPUTS, index_set=pf.total_degree(3, 2)).fit(X, Y.CD, gradients=G[:, 0] * factors)
    assert any(pd.Series(model.fit_.notes).str.contains(message))
    assert str(warnings[0].message) in " ".join(str(model.summary()).split())
    assert error(model, smooth) < 0.15


def test_one_diverged_adjoint_is_set_aside():
    gradients = G[:, 0].copy()
    gradients[4] *= 1e7
    found = checked(X, Y.CD, gradients=gradients)
    assert np.isnan(found.task.runs.gradients).all(axis=(1, 2)).tolist() == [row == 4 for row in range(20)]
    assert "diverges" in found.notes[0]


@pytest.mark.parametrize("name", ["ishigami", "branin", "forrester", "hartmann6", "borehole"])
def test_true_gradients_are_kept(name):
    problem, alarms = getattr(pf.problems, name)(), 0
    for seed, count in enumerate([5, 8, 12, 20, 30, 60]):
        points = problem.inputs.sample(count, method="lhs", seed=seed)
        steps = 1e-6 * np.diag(points.std(axis=0))
        exact = np.column_stack([(problem(points + h) - problem(points - h)) / (2 * h.sum()) for h in steps])
        alarms += len(checked(points, problem(points), inputs=problem.inputs, gradients=exact).notes)
    assert not alarms


def test_the_derivatives_of_the_terms_are_those_of_the_expansion():
    inputs = pf.Inputs({"a": pf.lognormal(mean=2, sd=1), "b": stats.t(3), "c": ["x", "y"], "d": stats.gamma(3)})
    points = inputs.encode(inputs.sample(9))
    basis = Basis.of(inputs, pf.total_degree(4, 4))
    expansion = pf.polynomials.basis.Expansion(basis, np.random.default_rng(0).normal(size=(len(basis), 2)))
    rows = Equations.of(
        inputs, Runs(points, expansion(points), None, expansion.gradient(points)), prior_misfits(inputs)
    )
    assert len(rows) == 9 * 4
    np.testing.assert_allclose(rows.design(basis, slice(None)) @ expansion.coef, rows.Y, atol=1e-9)


@pytest.mark.parametrize("model", [pf.PolynomialChaos(INPUTS, index_set=CUBIC), pf.DorflerChaos(INPUTS)])
def test_a_cubic_is_recovered_from_fewer_runs_than_it_has_terms(model):
    gradients = slopes(cubic, X[:14])
    gradients[::3, 1] = np.nan
    assert error(model.fit(X[:14], cubic(X[:14]), gradients=gradients), cubic) < 1e-8


def test_one_run_and_its_gradient_do_not_vouch_for_a_plane():
    model = pf.PolynomialChaos(INPUTS, index_set=pf.total_degree(3, 1)).fit(X[:1], Y.CD[:1], gradients=G[:1, 0])
    np.testing.assert_allclose(model.gradient(NEW[:1]), G[:1, 0])
    assert model.error_ > 0.5


def test_too_few_values_and_derivatives_are_counted():
    with pytest.raises(PolyfidError, match="4 values and 12 derivatives cannot determine 20 terms"):
        pf.PolynomialChaos(INPUTS, index_set=CUBIC).fit(X[:4], Y.CD[:4], gradients=G[:4, 0])


def test_a_run_is_left_out_with_its_derivatives():
    gradients = np.where(np.random.default_rng(0).random((20, 1, 3)) < 0.7, G[:, :1], np.nan)
    basis = Basis.of(INPUTS, CUBIC)
    fit = Generalised(INPUTS, basis, Runs(X, Y[["CD"]].to_numpy(), np.linspace(0.2, 3, 20), gradients))
    rows, refitted = fit.equations, []
    for run in range(20):
        kept = rows[rows.run != run]
        roots = np.sqrt(kept.weights)[:, None]
        refitted.append(basis(X[[run]]) @ np.linalg.lstsq(roots * kept.design(basis, slice(None)), roots * kept.Y)[0])
    np.testing.assert_allclose(fit.held_out[:, 0], Y.CD - np.ravel(refitted), rtol=1e-6)


def test_noisy_derivatives_count_for_less_and_exact_ones_outweigh_noisy_values():
    model, noise = pf.PolynomialChaos(INPUTS, index_set=CUBIC), np.random.default_rng(0).normal(size=(20, 4))
    rough = G[:, 1] * (1 + 0.3 * noise[:, :3] * [1, 0, 0])
    assert error(model.fit(X, Y.CL, gradients=rough), cubic) < 1e-4
    model.fit(X, Y.CL + 0.5 * noise[:, 3], gradients=G[:, 1])
    assert np.std(model.predict(NEW) - cubic(NEW)) < 1e-4
    assert model.noise_ == pytest.approx(0.5, rel=0.4)


def test_given_noise_gives_the_weighted_least_squares_solution():
    points, generator = INPUTS.sample(200), np.random.default_rng(0)
    noise = 10 ** generator.uniform(-2, 0, 200)
    y = cubic(points) + noise * generator.normal(size=200)
    weighted = pf.PolynomialChaos(INPUTS, index_set=CUBIC).fit(points, y, noise**-2)
    model = pf.PolynomialChaos(INPUTS, index_set=CUBIC).fit(points, y, noise=noise)
    assert error(model, weighted.predict) < 0.3 * error(weighted, cubic) < 0.003
    assert error(pf.DorflerChaos(INPUTS).fit(points, y, noise=noise), cubic) < 0.01


def test_each_output_uses_the_derivatives_that_it_has():
    gradients = G * [[1], [np.nan]]
    both = pf.PolynomialChaos(INPUTS, index_set=pf.total_degree(3, 2)).fit(X, Y, gradients=gradients)
    for column, name in enumerate(Y):
        alone = pf.PolynomialChaos(INPUTS, index_set=pf.total_degree(3, 2))
        alone.fit(X, Y[name], gradients=None if column else G[:, 0])
        np.testing.assert_allclose(both.coef_[:, column], alone.coef_)


def test_gradients_find_a_sparse_polynomial_that_the_values_cannot():
    inputs = pf.Inputs({f"x{j}": stats.uniform(-1, 2) for j in range(8)})

    def sparse(X):
        return (X[:, :-1] * X[:, 1:]) @ np.arange(1.0, 8) + X[:, 0] ** 3 + X[:, 3] * X[:, 5] * X[:, 6]

    points, new = inputs.sample(12), inputs.sample(50, seed=1)
    data = DistinctRuns.of(Runs(points, sparse(points)[:, None]))
    runs = Runs(data.runs.X, data.runs.Y, data.weights, slopes(sparse, data.runs.X)[:, None])
    found = fit_sparse(inputs, DistinctRuns(**vars(data) | {"runs": runs}), np.full(8, 5), pf.total_degree(8, 1), 1.0)
    np.testing.assert_allclose(found.predictor.mean(new)[:, 0] + data.centre, sparse(new), atol=1e-6)


LOW = [pf.PolynomialChaos(INPUTS, index_set=pf.total_degree(3, 5)).fit(NEW, smooth(NEW) + 3)]
QUADRATIC = pf.PolynomialChaos(index_set=pf.total_degree(3, 2))


@pytest.mark.parametrize(
    ("options", "fine"),
    [
        ({"discrepancy": QUADRATIC}, lambda X, low: 1.7 * low + X[:, 0] * X[:, 1]),
        ({}, lambda X, low: 1.7 * low + X[:, 0] * X[:, 1]),
        ({"correction": "additive", "discrepancy": QUADRATIC}, lambda X, low: low + X[:, 0] * X[:, 1]),
        ({"correction": "multiplicative"}, lambda X, low: low * (1 + X[:, 0] * X[:, 1])),
    ],
)
def test_a_quadratic_correction_is_recovered_from_six_runs(options, fine):
    points, low = X[:6], LOW[0].predict(X[:6])
    steps = 1e-20j * np.eye(3)
    gradients = [fine(points + step, low + LOW[0].gradient(points) @ step).imag / 1e-20 for step in steps]
    model = pf.MultiFidelity(INPUTS, low=LOW, **options).fit(
        points, fine(points, low), gradients=np.transpose(gradients)
    )
    assert error(model, lambda X: fine(X, LOW[0].predict(X))) < 1e-7


def test_a_regressor_that_cannot_use_them_says_so():
    with pytest.warns(PolyfidWarning, match="Ridge in discrepancy= cannot use the gradients"):
        model = pf.MultiFidelity(INPUTS, low=LOW, correction="additive", discrepancy=Ridge(solver="svd"))
        model.fit(X, Y.CD, gradients=G[:, 0])
    assert "cannot use the gradients" in " ".join(str(model.summary()).split())


def test_they_survive_saving_cloning_and_cross_validation(tmp_path):
    level = {"X": X, "y": Y.CD + Y.CL, "gradients": G.sum(axis=1), "noise": 1e-6}
    model = pf.MultiFidelity(INPUTS, low={"euler": level}, correction="additive", discrepancy=QUADRATIC)
    model.set_params(cheap=pf.PolynomialChaos(index_set=CUBIC))
    model.fit(X[:7], Y.CD[:7], gradients=G[:7, 0]).save(tmp_path / "model")
    again = pf.load(tmp_path / "model")
    np.testing.assert_array_equal(again.low["euler"]["gradients"][:, 0], level["gradients"])
    assert pf.validate(again).rmse == pytest.approx(pf.validate(model).rmse, rel=1e-6)
    plain = pf.PolynomialChaos(INPUTS, index_set=CUBIC)
    assert cross_val_score(plain, X, Y.CL, params={"gradients": G[:, 1]}, cv=2).min() > 1 - 1e-9


@pytest.mark.parametrize(
    ("model", "bounds"),
    [(pf.PolynomialChaos(INPUTS), None), (pf.DorflerChaos(INPUTS), (0, None)), (QUADRATIC, {"y": (0, None)})],
)
def test_polynomials_keep_to_a_bound(model, bounds):
    def damage(X):
        return np.maximum(X[:, 0] * X[:, 1] - 3, 0)

    model = pf.models.base.clone(model).set_params(inputs=INPUTS).fit(NEW[:40], damage(NEW[:40]), bounds=bounds)
    assert model.predict_interval(NEW)[0].min() == 0
    assert error(model, damage) < 0.02
    assert model.coef_[0] == pytest.approx(damage(INPUTS.sample(4096)).mean(), rel=0.03)
