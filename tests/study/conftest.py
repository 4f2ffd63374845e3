import multiprocessing
import time
from pathlib import Path

import psutil
import pytest

from polyfid.study.study import Study

STUDY = """
[inputs]
a = {{ dist = "uniform", low = 0, high = 1 }}
b = {{ dist = "normal", mean = 2, sd = 0.5 }}

[simulator]
templates = ["deck.txt"]
command = "sh solver.sh {{{{ study_dir }}}}"
{simulator}

{levels}

[outputs.y]
regex = 'y = (\\S+)'
{outputs}
"""
# y = a + gain * b. `large` is 1 for a over 0.75, which is a quarter of any Sobol design.
SOLVER = """
. ./deck.txt
echo "$a $gain" >> "$1/calls"
set -- "$1" $(awk "BEGIN {{ printf \\"%.17g %d\\", $a + $gain * $b, ($a > 0.75) }}")
study=$1 y=$2 large=$3
{before}
echo "y = $y"
echo "b = $b"
"""


class Bench:
    """A folder with a study whose solver is a shell script that logs its calls."""

    def __init__(self, folder: Path):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.path = folder / "study.toml"
        (folder / "deck.txt").write_text("a={{ a }}\nb={{ b }}\ngain={{ gain }}\n")

    def write(self, runs=8, *, coarse=0, before="", simulator="", outputs=""):
        levels = f"[levels.coarse]\nvars = {{ gain = 0.9 }}\nruns = {coarse}\n" if coarse else ""
        levels += f"[levels.fine]\nvars = {{ gain = 1 }}\nruns = {runs}\n"
        self.path.write_text(STUDY.format(simulator=simulator, levels=levels, outputs=outputs))
        (self.folder / "solver.sh").write_text(SOLVER.format(before=before))
        return self.path

    def study(self, *arguments, **options):
        return Study(self.write(*arguments, **options))

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    @property
    def calls(self):
        return self.lines("calls")

    def alive(self):
        """Those of the processes listed by the solver in `pids` that still run."""
        found = []
        for pid in map(int, self.lines("pids")):
            try:
                found += [pid] * (psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
            except psutil.NoSuchProcess:
                continue
        return found

    def start(self, code="study.simulate(jobs=2)"):
        """Run ``code`` in another process, which starts with polyfid already imported."""
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["polyfid.study.study"])
        source = f"from polyfid.study.study import Study\nstudy = Study({str(self.path)!r})\n{code}"
        process = context.Process(target=exec, args=(source, {}))
        process.start()
        return process

    def kill_at(self, call, write):
        """``write`` the study with a solver that stalls at this call, run it until then, and kill it."""
        write(self, before=f'if [ "$(wc -l < "$study/calls")" -eq {call} ]; then touch "$study/stalled"; sleep 60; fi')
        runner = self.start("study.simulate()")
        self.wait_for((self.folder / "stalled").exists)
        runner.kill()
        runner.join()
        return Study(self.path).status()

    @staticmethod
    def wait_for(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.005)

    @staticmethod
    def results(study):
        """The runs without what differs from one attempt to the next."""
        table = study.runs().drop(columns=["seconds", "folder"])
        return table.sort_values(["level", "a"], ignore_index=True)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path / "a study")


@pytest.fixture
def other_bench(tmp_path):
    return Bench(tmp_path / "other")
