"""The command line, from the start of the process to its end."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import polyfid as pf
from benchmarks.harness import Case, Comparison, three_sizes

PROBLEM = pf.problems.borehole()
FIT = "fit fine.csv --low coarse.csv --output y -o model.polyfid"
PREDICT = "predict model.polyfid points.csv -o predictions.csv"


def polyfid(line, **environment):
    command = [sys.executable, "-m", "polyfid", *line.split()]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise ChildProcessError(done.stderr)


def time_commands(clock, *lines):
    for line in lines:
        clock.once(f"`{line.split()[0]}`", partial(polyfid, line))


def write_tables(rows, points):
    sizes = {"coarse.csv": (4 * rows, 0), "fine.csv": (rows, -1), "points.csv": (points, -1)}
    for seed, (name, (count, level)) in enumerate(sizes.items()):
        X = PROBLEM.inputs.sample(count, seed=seed)
        pf.write_table(PROBLEM.inputs.to_frame(X).assign(y=PROBLEM.levels[level](X)), name)


def tables(clock, rows, points):
    write_tables(rows, points)
    time_commands(
        clock,
        FIT,
        PREDICT,
        "validate model.polyfid points.csv",
        "report model.polyfid -o report.html",
        "export model.polyfid -o model.c",
        "suggest model.polyfid --cost 0.1 --cost 1",
    )


def starting(clock):
    clock("`--help`", partial(polyfid, "--help"))
    time_commands(clock, "init", "check", "run", "status", "runs", "design study.toml -n 100 --degree 3", "demo")
    write_tables(rows=12, points=20)
    cold = partial(polyfid, NUMBA_CACHE_DIR=str(Path("empty cache").resolve()))
    clock.once("The first `fit` after installing, of 12 + 48 rows", partial(cold, FIT))
    clock.once("The second", partial(cold, FIT))


COMPARISONS = [
    Comparison(
        "Commands on two levels of the borehole function, with four times as many cheap rows.",
        three_sizes("{rows} rows, {points:,} points", rows=(10, 15, 150), points=(20, 1000, 10_000)),
        {"polyfid": tables},
    ),
    Comparison(
        "Other commands, on the study that `init` writes: 50 runs of a Python script.",
        [Case("small", "Time")],
        {"polyfid": starting},
    ),
]
