"""Power laws, learned directions, and the corrections that cheap physics needs."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polyfid as pf
from polyfid.models.gp.structure import POLYNOMIAL, STATIONARY, Structure
from polyfid.models.multifidelity.autoregressive import fit_output
from polyfid.models.runs import Runs, Task

BEAM = pf.Inputs({name: stats.uniform(1, 1) for name in ("frequency", "length", "thickness", "load")})
NEW = BEAM.sample(400, method="random", seed=9)


def ratio(X):
    return X[:, 0] * X[:, 1] ** 2 / X[:, 2] / 2.5


def amplitude(X, stiffening=0.0):
    tuned = ratio(X) / (1 + stiffening * (X[:, 2] / X[:, 1]) ** 2)
    return X[:, 3] / np.hypot(1 - tuned**2, 0.2 * tuned)


def error(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std()


def coverage(model, truth):
    lower, upper = model.predict_interval(NEW)
    return np.mean((lower <= truth) & (truth <= upper))


def nested(cheap, expensive, seed, kind=pf.AutoSurrogate):
    X = BEAM.sample(80, seed=seed)
    return kind(BEAM, low=[(X, cheap(X))]).fit(X[:16], expensive(X[:16]))


def test_a_resonance_needs_its_direction():
    X = BEAM.sample(70)
    model = pf.AutoSurrogate(BEAM).fit(X, amplitude(X))
    without = fit_output(
        Task(BEAM, Runs(X, amplitude(X)[:, None])), Structure((STATIONARY, POLYNOMIAL)), automatic=True
    )
    found = error(model.predict(NEW), amplitude(NEW))
    assert found < error(without.predictor.mean(NEW)[:, 0], amplitude(NEW)) / 5
    assert found / 3 < model.error_ < 10 * found and coverage(model, amplitude(NEW)) > 0.85


def test_a_resonance_in_the_wrong_place_is_shifted():
    ratios, held, truth = [], [], amplitude(NEW)
    for seed in range(3):
        model, plain = (
            nested(lambda X: amplitude(X, 0.15), amplitude, seed, kind) for kind in (pf.AutoSurrogate, pf.CoKriging)
        )
        assert "shifted inputs" in model.summary()
        ratios.append(error(model.predict(NEW), truth) / error(plain.predict(NEW), truth))
        held.append(coverage(model, truth))
    assert np.median(ratios) < 0.25 and np.mean(held) > 0.88


def test_repeats_do_not_vouch_for_a_shift():
    def cheap(X):
        return np.sin(X @ [1.0, -0.6, 0.4, 0.8]) + 0.1 * np.exp(0.3 * X[:, 0] * X[:, 1])

    def expensive(X):
        return np.sin(X @ [1.0, -0.6, 0.4, 0.8])

    for seed in range(3):
        X = np.repeat(BEAM.sample(7, seed=seed), 3, axis=0)
        model = pf.AutoSurrogate(BEAM, low=[cheap]).fit(X, expensive(X))
        assert error(model.predict(NEW), expensive(NEW)) < 10 * model.error_


def test_a_neglected_power_law_is_found_from_few_runs():
    def cheap(X):
        return np.sin(2 * X[:, 0]) + X[:, 3] * X[:, 1]

    def expensive(X):
        return cheap(X) + 0.05 * X[:, 0] ** 2 * (X[:, 2] / X[:, 1]) ** 4

    model = nested(cheap, expensive, 0)
    assert "difference of one sign" in model.summary()
    assert error(model.predict(NEW), expensive(NEW)) < 2e-3 and coverage(model, expensive(NEW)) > 0.85


@pytest.mark.parametrize("expensive", [amplitude, lambda X: amplitude(X, 0.15) + X[:, 0] ** 3 / X[:, 2] ** 4])
def test_gradients_follow_the_prediction(expensive):
    model, X = nested(lambda X: amplitude(X, 0.15), expensive, 0), NEW[:20]
    differences = np.column_stack([model.predict(X + step) - model.predict(X - step) for step in 1e-5 * np.eye(4)])
    assert model.gradient(X) == pytest.approx(differences / 2e-5, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("estimator", [pf.AutoSurrogate, pf.Kriging])
@pytest.mark.parametrize(
    ("function", "phrase"),
    [
        (lambda X: np.arctan(ratio(X) - 1), "frequency × length² / thickness"),
        (lambda X: X[:, 3] * (X[:, 1] / X[:, 2]) ** 3, "length³ × load / thickness³"),
        (lambda X: X[:, :3].sum(axis=1), None),
        (lambda X: np.sin(3 * (X[:, 0] + X[:, 1])), None),
        (lambda X: X[:, 0] ** 2 + 0.01 * X[:, 1], None),
    ],
)
def test_a_direction_is_named_only_if_the_output_follows_it(estimator, function, phrase):
    X = BEAM.sample(64)
    assert estimator(BEAM).fit(X, function(X)).summary().outputs[0].direction == phrase


def test_the_summary_and_the_report_show_the_direction_of_one_output_among_others(tmp_path):
    X = BEAM.sample(80)
    model = pf.AutoSurrogate(BEAM).fit(X, pd.DataFrame({"mass": X[:, 1] + X[:, 2], "tip": amplitude(X)}))
    assert [output.direction for output in model.summary().outputs] == [None, "frequency × length² / thickness"]
    assert "It follows frequency × length² / thickness." in model.summary()
    pf.make_report(model).save(tmp_path / "beam.html")
    assert "tip follows frequency × length² / thickness" in (tmp_path / "beam.html").read_text(encoding="utf-8")


def test_one_uncertain_corner_does_not_make_the_stated_error_absurd():
    """The shift leads beyond the cheap runs, where the deviation of the logarithm is several units."""
    X = BEAM.sample(80)
    model = pf.AutoSurrogate(BEAM, low=[(X, amplitude(X * [1 / 1.1, 1, 1, 1]))]).fit(X[:16], amplitude(X[:16]))
    assert model.error_ < 0.15
