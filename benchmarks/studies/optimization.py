"""``optimize`` and ``reliability`` against published answers and brute force, their intervals, and their time."""

import time
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import differential_evolution
from scipy.special import ndtr, ndtri

import polyfid as pf
from benchmarks.markdown import duration, heading, row

SEEDS = range(3)
INDEX_OF_THREE = float(ndtr(-3))


def between(low, high):
    return stats.uniform(low, high - low)


class Case:
    """A simulator whose outputs have names, and whose inputs are its arguments."""

    def __init__(self, name, formula, correlation=None, **distributions):
        self.name, self.formula, self.inputs = name, formula, pf.Inputs(distributions, correlation=correlation)
        self._samples = {}

    def fitted(self, runs, seed=0):
        X = self.inputs.sample(runs, seed=seed)
        return pf.AutoSurrogate(self.inputs).fit(X, pd.DataFrame(self.formula(*X.T)))

    def _sample(self, count):
        if count not in self._samples:
            Z = ndtri(stats.qmc.Sobol(len(self.inputs), rng=99).random(count) + 2.0**-31)
            self._samples[count] = self.inputs.from_normal(Z), Z
        return self._samples[count]

    def parts(self, at=(), scatter=(), count=1 << 16):
        """The true outputs of many parts, with some inputs at nominal values."""
        X, scores = self._sample(count)
        columns = dict(zip(self.inputs.names, X.T, strict=True))
        for name, value in dict(at).items():
            columns[name] = value + dict(scatter).get(name, 0) * scores[:, self.inputs.position(name)]
        return self.formula(*columns.values())


def _cantilever(w, t, strength, modulus, side, down):
    margin = strength - 600 * down / (w * t**2) - 600 * side / (w**2 * t)
    return {"area": w * t, "margin": margin, "tip": 4e6 / (modulus * w * t) * np.hypot(down / t**2, side / w**2)}


CANTILEVER = Case(
    "cantilever",
    _cantilever,
    w=between(1, 4),
    t=between(1, 4),
    strength=stats.norm(40_000, 2000),
    modulus=stats.norm(2.9e7, 1.45e6),
    side=stats.norm(500, 100),
    down=stats.norm(1000, 100),
)
CANTILEVER_QUESTION = {
    "output": "area",
    "design": ["w", "t"],
    "constraints": [f"P(margin < 0) <= {INDEX_OF_THREE}", f"P(tip > 2.2535) <= {INDEX_OF_THREE}"],
}


def _two_wells(a, b, load):
    narrow, wide = np.exp(-((a - 0.25) ** 2 + (b - 0.3) ** 2) / 0.03), np.exp(-((a - 0.7) ** 2 + (b - 0.65) ** 2) / 0.2)
    return {"f": 2 - 1.05 * narrow - wide + 0.05 * load * a, "g": 1.25 - a - b * (1 + 0.1 * load)}


def _absorber(mass, tuning, frequency):
    damping, ratio = 0.15, 1 / frequency
    real = 1 - mass * (tuning * ratio) ** 2 - ratio**2 - (tuning * ratio) ** 2 + (tuning * ratio**2) ** 2
    imaginary = 2 * damping * ratio * (tuning * ratio**2 - tuning * (1 + mass))
    return {
        "f": np.hypot(1 - (tuning * ratio) ** 2, 2 * damping * tuning * ratio) / np.hypot(real, imaginary - 0.3),
        "g": 0.6 - mass * frequency**2,
    }


def _column(width, depth, axial, moment, strength):
    use = 4 * moment / (width * depth**2 * strength) + (axial / (width * depth * strength)) ** 2
    return {"f": width * depth + 20 * use, "g": 1 - use}


def _oscillator(mass, spring, yield_, force, pulse):
    frequency = np.sqrt(spring / mass)
    swing = np.abs(2 * force / spring * np.sin(frequency * pulse / 2))
    return {"f": swing + 0.3 * spring + 0.2 * mass, "g": 3 * yield_ - swing}


ROBUST = (
    (Case("two wells", _two_wells, a=between(0, 1), b=between(0, 1), load=stats.norm()), {"a": 0.05, "b": 0.05}, 120),
    (
        Case("absorber", _absorber, mass=between(0.1, 0.6), tuning=between(0.5, 1.2), frequency=stats.norm(1, 0.05)),
        {"mass": 0, "tuning": 0.02},
        120,
    ),
    (
        Case(
            "short column",
            _column,
            {("axial", "moment"): 0.5},
            width=between(6, 15),
            depth=between(15, 25),
            axial=stats.norm(500, 100),
            moment=stats.norm(2000, 400),
            strength=pf.lognormal(mean=5, sd=0.5),
        ),
        {"width": 0, "depth": 0},
        120,
    ),
    (
        Case(
            "oscillator",
            _oscillator,
            mass=between(0.7, 1.5),
            spring=between(0.7, 2),
            yield_=stats.norm(0.5, 0.05),
            force=stats.gumbel_r(0.9, 0.15),
            pulse=stats.norm(1, 0.2),
        ),
        {"mass": 0.02, "spring": 0},
        120,
    ),
)
"""Each with the scatter of its design inputs, and the runs of a good surrogate. All have the outputs f and g."""
ALLOWED = 0.01


def robust_question(scatter):
    design = {name: stats.norm(0, size) if size else None for name, size in scatter.items()}
    return {"output": "mean(f) + 2 * std(f)", "design": design, "constraints": [f"P(g < 0) <= {ALLOWED}"]}


def robust_truth(case, scatter, point, count=1 << 20):
    """The objective and the probability of failure."""
    found = case.parts(point, scatter, count)
    return found["f"].mean() + 2 * found["f"].std(), np.mean(found["g"] < 0)


def brute_force(case, scatter):
    """The least objective, by differential evolution on the simulator itself."""
    places = [case.inputs.position(name) for name in scatter]
    X = case.inputs.sample(1 << 14, seed=99)
    shifts = case.inputs.to_scores(X)[:, places] * list(scatter.values())

    def penalised(design):
        X[:, places] = design + shifts
        found = case.formula(*X.T)
        return found["f"].mean() + 2 * found["f"].std() + 1e3 * max(-np.quantile(found["g"], ALLOWED), 0)

    bounds = [case.inputs.marginals[j].support for j in places]
    return differential_evolution(penalised, bounds, tol=1e-4, polish=False, rng=0).fun


def _spread(values, form):
    return f"{np.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def robust_optima():
    heading("The cantilever: least area at an index of 3, which is 9.52", "Runs", "Area", "True index")
    for runs in (100,):
        found = [pf.optimize(CANTILEVER.fitted(runs, seed), **CANTILEVER_QUESTION) for seed in SEEDS]
        parts = [CANTILEVER.parts(best.point, count=1 << 20) for best in found]
        indices = [-ndtri(max(np.mean(each["margin"] < 0), np.mean(each["tip"] > 2.2535))) for each in parts]
        row(runs, _spread([best.value for best in found], ".3f"), _spread(indices, ".2f"))
    columns = "Problem", "True objective over brute force's", "True P(g < 0)", "Stated over true P"
    heading(f"Least mean + 2 deviations, with P(g < 0) at most {ALLOWED}", *columns)
    for case, scatter, runs in ROBUST:
        least, ratios, probabilities, stated = brute_force(case, scatter), [], [], []
        for seed in SEEDS:
            model, question = case.fitted(runs, seed), robust_question(scatter)
            best = pf.optimize(model, **question)
            value, probability = robust_truth(case, scatter, best.point)
            ratios.append(value / least)
            probabilities.append(probability)
            stated.append(pf.reliability(model, "g >= 0").probability / np.mean(case.parts(count=1 << 18)["g"] < 0))
        row(case.name, _spread(ratios, ".4f"), _spread(probabilities, ".4f"), _spread(stated, ".3f"))


def optimum_coverage():
    """On surrogates that are too poor to trust."""
    held = {}
    for (case, scatter, _), runs, seed in product(ROBUST, (15, 30), range(5)):
        model, question = case.fitted(runs, seed), robust_question(scatter)
        plain, sure = (pf.optimize(model, output="f", constraints="g >= 0", confidence=c) for c in (None, 0.9))
        robust, failing = pf.optimize(model, **question), pf.reliability(model, "g >= 0")
        truth = case.formula(*plain.point.values())
        value, probability = robust_truth(case, scatter, robust.point)
        # Brute force cannot tell a probability from 0 where it is below that of one part.
        bounds = np.add(robust.constraints[0].interval, [-(2.0**-20), 0])
        checks = {
            "the optimum's value": (truth["f"], plain.interval),
            "its constraint's value": (truth["g"], plain.constraints[0].interval),
            "a robust optimum's value": (value, robust.interval),
            "its probability of failure": (probability, bounds),
            "the probability from `reliability`": (np.mean(case.parts(count=1 << 20)["g"] < 0), failing.interval),
            "a constraint under `confidence=0.9`": (case.formula(*sure.point.values())["g"], (0, np.inf)),
        }
        for name, (true, (lower, upper)) in checks.items():
            held.setdefault(name, {}).setdefault(runs, []).append(lower <= true <= upper)
    heading("How often the 95% interval holds the truth, of 20 fits", "Of", "15 runs", "30 runs")
    for name, by_runs in held.items():
        row(name, *(sum(each) for each in by_runs.values()))


def _ten_inputs(*columns):
    x = np.column_stack(columns)
    f = ((x - 0.3) ** 2).sum(axis=1) + 0.3 * np.sin(6 * x[:, 0] + 3 * x[:, 1]) + x[:, 2] * x[:, 7]
    return {"f": f, "g": x[:, :5].sum(axis=1) + np.sin(3 * x[:, 5] * x[:, 6]) - np.abs(x[:, 9] - x[:, 8])}


def optimize_time():
    case = Case("ten inputs", _ten_inputs, **{f"x{j}": between(0, 1) for j in range(10)})
    scatter = dict.fromkeys(case.inputs.names, stats.norm(0, 0.03))
    questions = {
        "one constraint": {"output": "f", "constraints": "g >= 3"},
        "P ≤ 1e-3, five inputs random": {
            "output": "f",
            "constraints": "P(g < 2) <= 1e-3",
            "design": case.inputs.names[:5],
        },
        "P ≤ 1e-6, scatter in all": {
            "output": "f + 2 * std(f)",
            "constraints": "P(g < 2.5) <= 1e-6",
            "design": scatter,
        },
        "two objectives": {"output": ["f", "-g"]},
    }
    models = [[case.fitted(runs, seed) for seed in SEEDS] for runs in (100, 400)]
    heading("Processor time of `optimize` on 10 inputs: the slowest of three fits", "Question", "100 runs", "400 runs")
    for name, question in questions.items():
        row(name, *(duration(max(_timed(model, question) for model in fits)) for fits in models))


def _timed(model, question):
    start = time.process_time()
    pf.optimize(model, **question)
    return time.process_time() - start
