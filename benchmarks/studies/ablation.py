"""What each part of the model is worth, and how the whole does on problems that shaped none of it."""

from functools import partial

import numpy as np

from benchmarks.ablation.designs import cases
from benchmarks.ablation.scores import scores, send_scores
from benchmarks.ablation.variants import PARTS, PRIORS, with_priors
from benchmarks.markdown import heading, rounded, row
from benchmarks.worker import Worker

TRUST = ("Coverage", "Undercovered", "Understated", "Overstated")


def _trust(found):
    """Mean coverage; the shares of fits that cover under 80%, or state under a third or over ten times the error."""
    ratios = found["stated"] / found["error"]
    shares = found["coverage"], found["coverage"] < 0.8, ratios < 1 / 3, ratios > 10
    return [f"{np.mean(share):.0%}" for share in shares]


def _geometric_mean(values):
    return float(np.exp(np.log(values).mean()))


def _median_and_range(values):
    low, median, high = map(rounded, np.quantile(values, [0, 0.5, 1]))
    return f"{median} ({low} to {high})"


def parts():
    tuning, title = list(cases(held_out=False)), "Without each part, over the default. Above 1, the part pays."
    default = scores(tuning)
    heading(title, "Variant", "Error", "Interval score", "Worst interval score", "Time", *TRUST)
    row("the default", 1.0, 1.0, 1.0, 1.0, *_trust(default))
    for name, variant in PARTS.items():
        with variant():
            found = scores(tuning)
        errors, intervals = (found[figure] / default[figure] for figure in ("error", "interval"))
        times = float(found["seconds"].sum() / default["seconds"].sum())
        row(name, _geometric_mean(errors), _geometric_mean(intervals), intervals.max(), times, *_trust(found))


def priors():
    """All priors vary at once, at random for each fit, so that two passes over the cases give every slope."""
    generator, signs, gains = np.random.default_rng(0), [], []
    for case in list(cases(held_out=False)) * 2:
        signs.append(generator.choice([-1.0, 1.0], len(PRIORS)))
        pair = []
        for side in (signs[-1], -signs[-1]):
            with with_priors(side):
                pair.append(scores([case])[0])
        gains.append([np.log(pair[0][figure] / pair[1][figure]) / 2 for figure in ("error", "interval")])
    slopes, squares = np.linalg.lstsq(np.array(signs), np.clip(gains, -1, 1))[:2]
    deviations = np.sqrt(squares / (len(signs) - len(PRIORS)) / len(signs))
    heading("With each prior raised by its factor, over the default.", "Prior", "Factor", "Error", "Interval score")
    for (path, factor), own in zip(PRIORS.items(), slopes, strict=True):
        row(
            f"`{path}`",
            factor,
            *(f"{np.exp(slope):.3f} ± {size:.3f}" for slope, size in zip(own, deviations, strict=True)),
        )


def held_out(release):
    unseen = list(cases(held_out=True))
    for kind in ("AutoSurrogate", "Kriging", "PolynomialChaos"):
        own = [case for case in unseen if kind != "PolynomialChaos" or not case.low]
        found, families = {"today": scores(own, kind)}, np.array([case.family for case in own])
        if release:
            found["release"] = (worker := Worker(release)).run(partial(send_scores, cases=own, kind=kind))["scores"]
            worker.close()
        heading(f"`{kind}` on held-out problems.", "Designs", "Fits", "Version", "Error", "Over today's", *TRUST)
        for family in (*dict.fromkeys(families), "all"):
            rows = (families == family) | (family == "all")
            for version, each in found.items():
                errors = each["error"][rows]
                gain = _median_and_range(errors / found["today"]["error"][rows]) if version == "release" else ""
                row(family, rows.sum(), version, _geometric_mean(errors), gain, *_trust(each[rows]))
