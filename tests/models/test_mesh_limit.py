"""The limit of zero mesh size, on errors whose series is known."""

import json

import numpy as np
import pytest
from scipy import stats

import polyfid as pf
from polyfid.models.meshes.convergence import observed
from polyfid.models.meshes.series import Extrapolation
from polyfid.models.meshes.study import study_of

INPUTS = pf.Inputs({"a": stats.uniform(0, 1), "b": stats.uniform(0, 1)})
X, NEW = INPUTS.sample(30), INPUTS.sample(200, seed=1)
HALVED = (0.2, 0.1, 0.05)


def exact(X):
    return 2 + np.sin(2 * X[:, 0]) + X[:, 1] ** 2


def second_order(X, h):
    return exact(X) + 6 * (1 + X[:, 0]) * h**2 + 4 * X[:, 1] * h**3


def rms(values):
    return np.sqrt(np.mean(values**2))


def fitted(solve, sizes=HALVED, counts=(30, 20, 12), model=pf.AutoSurrogate, nested=True, **options):
    designs = [X[:n] if nested else INPUTS.sample(n, method="lhs", seed=n) for n in counts]
    *low, top = ((points, solve(points, h)) for points, h in zip(designs, sizes, strict=True))
    return model(INPUTS, low=low, mesh_sizes=sizes, **options).fit(*top)


def covered(model, truth):
    lower, upper = model.predict_interval(NEW)
    return np.mean((lower <= truth) & (truth <= upper))


@pytest.fixture(scope="module")
def model():
    return fitted(second_order)


@pytest.mark.parametrize(
    ("sizes", "solve"),
    [
        (HALVED, lambda X, h: exact(X) + (1 + X[:, 0]) * h),
        (HALVED, lambda X, h: exact(X) - (1 + X[:, 0]) * h ** (4 / 3)),
        (HALVED, lambda X, h: exact(X) + (1 + X[:, 0]) * h ** (1.7 + 0.6 * X[:, 1])),
        (HALVED, lambda X, h: exact(X) + (X[:, 0] - 0.5) * h**2 + 0.3 * h**3),
        (HALVED, lambda X, h: exact(X) / (1 + (50 + 100 * X[:, 0]) * h**2)),
        ((0.3, 0.25, 0.1), second_order),
        ((0.4, 0.3, 0.2, 0.15, 0.1), lambda X, h: exact(X) + np.sin(1.5 * h * (1 + X[:, 0])) ** 2),
    ],
    ids=["first", "corner", "varying", "changing sign", "locking", "uneven", "five meshes"],
)
def test_the_series_takes_off_three_quarters_of_the_error(sizes, solve):
    values = np.column_stack([solve(X, h) for h in sizes])
    posterior = Extrapolation.of(np.array(sizes), values, np.zeros(len(sizes)), len(X))
    assert rms(posterior.central(values).limit(values) - exact(X)) < rms(values[:, -1] - exact(X)) / 4
    lower, upper = values[:, -1] + np.quantile(posterior.draws(values), [0.005, 0.995], axis=0)
    assert np.mean((lower <= exact(X)) & (exact(X) <= upper)) > 0.9


def test_a_mesh_that_is_far_too_coarse_does_no_harm():
    sizes = np.array([1, *HALVED])
    values = np.dstack([np.cos(9 * X[:, :1]), *(second_order(X, h)[:, None] for h in HALVED)])
    four, three = (study_of(sizes[first:], values[..., first:], 0 * values[..., first:]) for first in (0, 1))
    np.testing.assert_allclose(four.central.limit(values), three.central.limit(values), atol=5e-4)


def test_the_order_and_index_are_those_of_the_textbook():
    # Celik and others (2008), table 1: a reattachment length on 4,500, 8,000 and 18,000 cells.
    found = observed(np.array([4500, 8000, 18000]) ** -0.5, np.array([[5.863, 5.972, 6.063]]), np.zeros(3), 1)
    assert found.order == pytest.approx(1.53, abs=0.01)
    assert found.gci == pytest.approx(0.022, abs=0.0005)


@pytest.mark.parametrize(
    "options",
    [{"model": pf.CoKriging}, {"model": pf.MultilevelSurrogate, "nested": False}, {"counts": (30, 20, 2)}],
    ids=["co-kriging", "not nested", "two fine runs"],
)
def test_models_predict_the_limit(options):
    model = fitted(second_order, **options)
    assert rms(model.predict(NEW) - exact(NEW)) < rms(second_order(NEW, 0.05) - exact(NEW)) / 4
    assert covered(model, exact(NEW)) > 0.95


def test_the_stated_error_and_statistics_hold_the_discretisation_error(model):
    output = model.summary().outputs[0]
    assert rms(model.predict(NEW) - exact(NEW)) < output.rmse < rms(second_order(NEW, 0.05) - exact(NEW)) / 4
    assert output.rmse > 5 * model.loo_error_ * exact(X).std()
    lower, upper = pf.moments(model).mean_interval
    assert lower < 2 + (1 - np.cos(2)) / 2 + 1 / 3 < upper < lower + 0.06
    assert output.convergence.order == pytest.approx(2.05, abs=0.05)
    assert "grid convergence index" in model.summary()
    assert json.loads(json.dumps(model.summary().to_dict()))["outputs"][0]["convergence"]["state"] == "converging"


def test_runs_check_the_model_of_their_own_mesh(model):
    finest = model.finest_mesh_
    assert rms(finest.predict(NEW) - second_order(NEW, 0.05)) < 1e-3
    assert finest.loo_error_ == model.loo_error_ < 1e-3
    assert finest.summary().outputs[0].convergence is None
    assert "zero mesh size" not in finest.summary()
    checked = pf.validate(model, NEW, second_order(NEW, 0.05))
    assert checked.rmse < 1e-3
    assert "finest mesh" in checked.notes[0]


def test_elements_that_lock_converge_in_their_stiffness():
    model = fitted(lambda X, h: exact(X) / (1 + (150 + 200 * X[:, 0]) * h**2))
    assert "reciprocal" in model.summary()
    assert rms(model.predict(NEW) / exact(NEW) - 1) < 0.01


def test_it_is_saved_whole(model, tmp_path):
    model.save(tmp_path / "m.polyfid")
    again = pf.load(tmp_path / "m.polyfid")
    np.testing.assert_allclose(again.predict_interval(NEW), model.predict_interval(NEW))
    assert str(again.summary()) == str(model.summary())
    assert again.mesh_sizes == HALVED


@pytest.mark.parametrize(
    ("solve", "state"),
    [
        (lambda X, h: exact(X) * h**-0.45, "diverging"),
        (lambda X, h: exact(X) * np.log(3 / h), "diverging"),
        (lambda X, h: exact(X) + (1 + X[:, 0]) * h * np.cos(np.pi * np.log2(5 * h)), "oscillating"),
    ],
)
def test_meshes_that_do_not_converge_are_named_and_the_band_holds_a_finer_one(solve, state):
    model = fitted(solve)
    assert model.summary().outputs[0].convergence.state == state
    assert "not yet converging" in model.summary()
    assert covered(model, solve(NEW, 0.05 / 16)) > 0.95


@pytest.mark.parametrize("order", [1, 2])
def test_two_meshes_allow_for_any_usual_order(order):
    model = fitted(lambda X, h: exact(X) + (1 + X[:, 0]) * h**order, (0.2, 0.1), (30, 12))
    assert covered(model, exact(NEW)) == 1
    assert rms(model.predict(NEW) - exact(NEW)) < 0.8 * 1.5 * 0.1**order
    assert model.summary().outputs[0].convergence.order is None


def test_noise_is_not_taken_for_oscillation():
    generator = np.random.default_rng(0)
    model = fitted(lambda X, h: second_order(X, h) + 0.005 * generator.normal(size=len(X)), counts=(30, 30, 30))
    assert model.summary().outputs[0].convergence.state == "converging"
    assert rms(model.predict(NEW) - exact(NEW)) < rms(second_order(NEW, 0.05) - exact(NEW)) / 2


def test_each_output_has_its_own_order():
    model = fitted(lambda X, h: np.column_stack([exact(X) + h, exact(X) - h**2, X.sum(axis=1)]))
    first, second, mass = (output.convergence for output in model.summary().outputs)
    assert (first.order, second.order, mass.state) == (pytest.approx(1), pytest.approx(2), "independent")


def test_a_field_has_one_order():
    places = np.linspace(0, 1, 40)

    def solve(X, h):
        return np.outer(exact(X), places**2) + np.outer(1 + X[:, 0], np.sin(6 * places)) * h**2

    model = fitted(solve, model=pf.MultilevelSurrogate)
    assert rms(model.predict(NEW) - solve(NEW, 0)) < rms(solve(NEW, 0.05) - solve(NEW, 0)) / 4
    assert model.summary().fields[0].convergence.order == pytest.approx(2)


def test_a_level_may_be_no_mesh_or_a_function():
    low = [(X, exact(X) ** 2), (X, second_order(X, 0.2)), (X[:20], second_order(X[:20], 0.1))]
    for levels, sizes in ((low, [None, *HALVED]), ([lambda X: second_order(X, 0.2), low[2]], HALVED)):
        model = pf.AutoSurrogate(INPUTS, low=levels, mesh_sizes=sizes).fit(X[:12], second_order(X[:12], 0.05))
        assert rms(model.predict(NEW) - exact(NEW)) < rms(second_order(NEW, 0.05) - exact(NEW)) / 4


@pytest.mark.parametrize(
    ("sizes", "words"),
    [
        ([0.05, 0.1, 0.2], "must fall"),
        ([100, 400, 1600], r"N \*\* \(-1 / d\)"),
        ([0.2, 0.1], "has 2 for 3 levels"),
        ([0.2, 0.1, 0], "positive"),
        ([0.2, 0.1, None], "expensive level"),
        (0.1, "for each level"),
        (["coarse", "medium", "fine"], "for each level"),
    ],
)
def test_wrong_sizes_are_refused(sizes, words):
    with pytest.raises(pf.PolyfidError, match=words):
        pf.AutoSurrogate(low=[(X, exact(X))] * 2, mesh_sizes=sizes).fit(X, exact(X))
