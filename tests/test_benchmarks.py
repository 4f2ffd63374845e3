"""The benchmarks' harness still runs. No time is asserted."""

import subprocess
import sys
from pathlib import Path


def test_a_group_prints_a_full_table():
    command = [sys.executable, "-m", "benchmarks", "polynomials", "--sizes", "small", "--without-peers"]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    cells = dict(line.strip("| ").split(" | ") for line in output.splitlines() if line.startswith("|"))
    assert cells["Fit"].endswith("s")
    assert float(cells["Error"]) < 0.01
