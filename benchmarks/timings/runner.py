"""What the runner adds to external runs, and how it copes with a large store."""

import subprocess
from functools import partial
from pathlib import Path

import polyfid as pf
from benchmarks.harness import Comparison, three_sizes
from benchmarks.timings.commands import time_commands
from polyfid.runner.record import Record

STUDY = """
[inputs]
a = {{ dist = "uniform", low = 0, high = 1 }}
b = {{ dist = "normal", mean = 5, sd = 1 }}
c = {{ dist = "lognormal", mean = 210e3, sd = 10e3 }}

[simulator]
templates = ["deck.txt"]
command = "cat deck.txt"
timeout = 60
runs = {runs}

[outputs.y]
regex = 'a = (\\S+)'
"""


def new_study(runs):
    Path("deck.txt").write_text("a = {{ a }}\nb = {{ b }}\nc = {{ c }}\n")
    Path("study.toml").write_text(STUDY.format(runs=runs))
    return pf.Study()


def overhead(clock, runs):
    clock.once("Rendered, run, read and recorded", new_study(runs).simulate)
    bare = partial(subprocess.run, ["cat", "deck.txt"], stdout=subprocess.DEVNULL, check=True)
    clock.once("The command alone", lambda: [bare() for _ in range(runs)])


def stored(clock, runs):
    study = new_study(runs)
    with study.session() as session:
        ledger = session.ledgers["main"]
        ledger.store.add(
            Record(
                ledger.simulator.recipe,
                point,
                folder=f"main/{number:05d}",
                seconds=1.0,
                log="a line of the solver's log\n" * 11,
                reading=ledger.reading.key,
                reason="" if number % 50 else "exit status 1",
                outputs={"y": point["a"]},
            )
            for number, point in enumerate(session.plan("main"))
        )
    time_commands(clock, "status", "runs -o runs.csv")
    clock.once("Resuming, with nothing left to run", study.simulate)


COMPARISONS = [
    Comparison(
        "External runs of `cat`, one at a time.",
        three_sizes("{runs:,} runs", runs=(20, 200, 2000)),
        {"polyfid": overhead},
    ),
    Comparison("A study's store.", three_sizes("{runs:,} runs", runs=(100, 10_000, 100_000)), {"polyfid": stored}),
]
