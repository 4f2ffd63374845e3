"""What the runner adds to each external run, and how long `polyfid status` takes on 100,000 runs.

python benchmarks/runner.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from polyfid.runner.record import Record
from polyfid.study.study import Study

RUNS, STORED_RUNS, REPEATS = 500, 100_000, 3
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


def new_study(folder: Path, runs: int) -> Study:
    folder.mkdir()
    (folder / "deck.txt").write_text("a = {{ a }}\nb = {{ b }}\nc = {{ c }}\n")
    (folder / "study.toml").write_text(STUDY.format(runs=runs))
    return Study(folder)


def seconds(action) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def overhead(scratch: Path) -> None:
    whole = min(seconds(new_study(scratch / f"runs{repeat}", RUNS).simulate) for repeat in range(REPEATS))
    command = ["cat", str(scratch / "runs0" / "deck.txt")]

    def bare_runs() -> None:
        for _ in range(RUNS):
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)

    bare = min(seconds(bare_runs) for _ in range(REPEATS))
    print(f"one external run, recorded: {whole / RUNS * 1e3:.2f} ms; the command alone: {bare / RUNS * 1e3:.2f} ms")
    print(f"overhead: {(whole - bare) / RUNS * 1e3:.2f} ms a run (target: under 5 ms)")


def status(scratch: Path) -> None:
    study = new_study(scratch / "large", STORED_RUNS)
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
    command = [sys.executable, "-m", "polyfid", "status", str(study.definition.path), "--json"]
    best = min(seconds(lambda: subprocess.run(command, capture_output=True, check=True)) for _ in range(REPEATS))
    print(f"polyfid status on {study.status().done + study.status().failed:,} runs: {best:.2f} s (target: under 1 s)")
    print(f"resuming that study, with nothing left to run: {seconds(study.simulate):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        overhead(Path(scratch))
        status(Path(scratch))
