"""Reading numbers and curves as solvers write them."""

import pytest

from polyfid.runner.outputs import Output, RunFiles
from polyfid.runner.record import RunFailed
from polyfid.runner.settings import OutputSettings

BLOCKS = """
 displacements for set TIP and time  0.5000000E+00

   7  1.0E-01 -2.0E+00
   9  2.0E-01 -3.0E+00

 displacements for set TIP and time  0.1000000E+01

   7  0.3000000E+00 -0.4000000D+01
   9  0.1500000-100 -6.0E+00

 forces for set ROOT and time  0.1000000E+01

   1  5.0E+01  7.0E+01
"""
UNEVEN = " 0.0 0.0\n 1.0e-1 1.0\n 4.0e-1 4.0\n 9.9999999e-1 10.0\n"
JSON = '{"a": {"b": [1, 2, 3]}, "t": [0, 1, 2], "c.d": 4, "steps": [{"t": 0, "v": 5}, {"t": 2, "v": 7}], "no": null}'
READERS = """
def size(folder):
    return len((folder / "out").read_text())

def line(folder):
    return [0, 2], [1, 5]

def broken(folder):
    raise KeyError("stress")
"""


def read(folder, text, **settings):
    (folder / "out").write_bytes(text if isinstance(text, bytes) else text.encode())
    (folder / "post.py").write_text(READERS)
    settings = settings if "function" in settings else {"file": "out"} | settings
    return Output("y", OutputSettings.model_validate(settings), folder, returned=False, alone=True).read(
        RunFiles(folder)
    )


@pytest.mark.parametrize(
    ("text", "settings", "value"),
    [
        (BLOCKS, {"regex": r"^\s+7\s+\S+\s+(\S+)"}, -4),
        (BLOCKS, {"regex": r"^\s+7\s+\S+\s+(\S+)", "take": "first"}, -2),
        (BLOCKS, {"regex": r"^\s+9\s+(\S+)"}, 0.15e-100),
        (BLOCKS, {"regex": r"^\s+\d\s+(\S+)", "after": "set TIP"}, 0.3),
        (BLOCKS, {"column": 3, "after": "set TIP"}, -6),
        (BLOCKS, {"column": 3, "after": r"set TIP.*\s+", "take": "sum"}, -10),
        (BLOCKS, {"column": 3, "after": "set TIP", "take": "max_abs"}, 6),
        (BLOCKS, {"column": 3, "after": "set TIP", "grid": [0, 1]}, [-4, -6]),
        (BLOCKS, {"regex": r"TIP and time\s+(\S+)\s+7\s+(\S+)", "grid": [0.5, 0.75]}, [0.1, 0.2]),
        (b"\xff\x00 \xb0C\r\ny = 2\r\n", {"regex": r"y = (.*)$", "file": "o*t"}, 2),
        (UNEVEN, {"column": 2, "along": 1, "grid": {"start": 0, "stop": 1, "count": 3}}, [0, 5, 10]),
        (UNEVEN, {"column": 2, "along": 1, "grid": {"start": 0.01, "stop": 1, "count": 3, "log": True}}, [0.1, 1, 10]),
        ("2, 20\n0, 0\n", {"column": 2, "along": 1, "grid": [0.5]}, [5]),
        ("time;Drag\n0;1,5\n2;2,5\n", {"column": "drag"}, 2.5),
        ("# Time Cd\n0 1\n2 3\n", {"column": "Cd", "along": "Time", "grid": [1]}, [2]),
        (JSON, {"json": "a.b.-1"}, 3),
        (JSON, {"json": "c.d"}, 4),
        (JSON, {"json": "a.b", "take": "mean"}, 2),
        (JSON, {"json": "steps.v", "along": "steps.t", "grid": [1]}, [6]),
        ("four", {"function": "post.py:size"}, 4),
        ("", {"function": "post.py:line", "grid": [1, 2]}, [3, 5]),
    ],
)
def test_values(tmp_path, text, settings, value):
    assert read(tmp_path, text, **settings) == pytest.approx(value, rel=1e-7, abs=0)


@pytest.mark.parametrize(
    ("text", "settings", "reason"),
    [
        ("", {"regex": "y", "file": "other"}, "other was not written"),
        ("y = 1\ny = *******\n", {"regex": r"y = (\S+)"}, "not a finite number"),
        ("y = 1_0\n", {"regex": r"y = (\S+)"}, "not a finite number"),
        ("y = 1.5e-03\n", {"regex": r"y = ([\d.]+)"}, 'captures only "1.5"'),
        ("y = -1.5\n", {"regex": r"y.*?([\d.]+)"}, 'captures only "1.5"'),
        ("1 2\nnan nan\n", {"column": 2}, "not a finite number"),
        ("1 2 3\n4 5", {"column": 2}, "cut short"),
        ("1,5;2,5\n", {"column": 2}, "no rows of numbers"),
        ("t,v\n0,1\n1,\n", {"column": "v"}, "not a finite number"),
        ("t,drag\n0,1\n", {"column": "darg"}, 'Did you mean "drag"'),
        (UNEVEN, {"column": 2, "along": 1, "grid": [0, 1.001]}, "covers 0 to 1"),
        (UNEVEN + UNEVEN, {"column": 2, "along": 1, "grid": [0, 1]}, "back and forth"),
        (UNEVEN, {"column": 2, "grid": [0, 1]}, "4 values for 2 positions"),
        (JSON[:30], {"json": "a"}, "not complete JSON"),
        (JSON, {"json": "a.b"}, "there are 3 values"),
        (JSON, {"json": "no"}, "null is not a finite number"),
        (JSON, {"json": "step"}, 'Did you mean "steps"'),
        ("", {"function": "post.py:broken"}, "KeyError: 'stress'"),
    ],
)
def test_what_cannot_be_trusted_is_refused(tmp_path, text, settings, reason):
    with pytest.raises(RunFailed, match=reason):
        read(tmp_path, text, **settings)
