"""Decks, commands and support files."""

import json
import shlex
import sys

import numpy as np
import pytest

from polyfid.runner.settings import SimulatorSettings
from polyfid.runner.simulator import Simulator

SHOW = f"{shlex.quote(sys.executable)} -S -c 'import json, sys; print(json.dumps(sys.argv[1:]))'"
AWKWARD = "a b; touch hit $(touch hit) `touch hit` 'c' \"d\" * \\"


def simulator(root, names=("x",), **settings):
    return Simulator(SimulatorSettings.model_validate(settings), root, names)


def run(made, point, folder):
    folder.mkdir()
    return made.run(point, folder), (folder / "stdout.txt").read_text()


@pytest.mark.parametrize("tail", ["", " | cat", " > out && cat out"])
def test_a_value_in_a_command_stays_one_argument(tmp_path, tail):
    made = simulator(tmp_path, command=SHOW + """ {{ x }} --x={{x}} "<{{ x }}>" '({{ x }})' \\" {{ "" }}""" + tail)
    status, printed = run(made, {"x": AWKWARD}, tmp_path / "run")
    assert (status, json.loads(printed)) == (0, [AWKWARD, f"--x={AWKWARD}", f"<{AWKWARD}>", f"({AWKWARD})", '"', ""])
    assert not (tmp_path / "run" / "hit").exists()


@pytest.mark.parametrize(
    "command", ["printf %s/ {{ x }} 'b {{ 1 + 1 }}' a,b=@+1", ["printf", "%s/", "{{ x }}", "b 2", "a,b=@+1"]]
)
def test_a_plain_command_needs_no_shell(tmp_path, command):
    assert run(simulator(tmp_path, command=command), {"x": AWKWARD}, tmp_path / "run") == (0, f"{AWKWARD}/b 2/a,b=@+1/")


def test_a_pipe_does_not_hide_a_failure(tmp_path):
    assert run(simulator(tmp_path, command="sh -c 'exit 3' | cat"), {}, tmp_path / "run")[0] == 3


def test_numbers_fit_twenty_characters_and_read_back_as_stored(tmp_path):
    (tmp_path / "deck").write_text("{{ x }} {{ x / 3 }}")
    made = simulator(tmp_path, command="true", templates="deck")
    rng = np.random.default_rng(0)
    values = rng.normal(size=500) * 10.0 ** rng.integers(-120, 120, 500)
    for value in [7.851234567890123e-09, -1.2345678901234567e-4, -1234567890123456.7, 2e5, *values.tolist()]:
        point = made.as_written({"x": value})
        own, derived = made._templates.render(["deck"], point)[0].split()
        assert max(len(own), len(derived)) <= 20 and float(own) == point["x"] == pytest.approx(value, rel=1e-12)


@pytest.mark.parametrize(
    ("deck", "settings", "stored"),
    [
        ("{{ x }}", {"number_format": "%.2e"}, 12.3),
        ('{{ "%8.3f" | format(x) }}', {}, 12.346),
        ('{{ "%d %% %.1f" % (3, x) }}', {}, 12.3),
        ('{{ "{1:.2f} {0}".format(3, inputs["x"]) }}', {}, 12.35),
        ("{{ x | round(1) }} {{ x | round(2) }}", {}, 12.35),
        ("{{ x | int }}", {}, 12),
        ('** about {{ "%.0f" | format(x) }}\n{{ x }}', {}, 12.3456789),
    ],
)
def test_the_stored_input_is_the_value_as_written(tmp_path, deck, settings, stored):
    (tmp_path / "deck").write_text(deck)
    made = simulator(tmp_path, command="true", templates="deck", **settings)
    assert made.as_written({"x": 12.3456789}) == {"x": stored}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_deck_saved_by_windows_is_the_same_deck(tmp_path, encoding):
    (tmp_path / "deck").write_text("*STEP 20 °C\n{{ x }}\n")
    plain = simulator(tmp_path, command="cat deck", templates="deck")
    (tmp_path / "deck").write_text("*STEP 20 °C\n{{ x }}\n", encoding, newline="\r\n")
    saved = simulator(tmp_path, command="cat deck", templates="deck")
    run(saved, {"x": 1.5}, tmp_path / "run")
    assert (tmp_path / "run" / "deck").read_bytes() == "*STEP 20 °C\n1.5\n".encode() and saved.recipe == plain.recipe


def test_a_script_saved_by_windows_runs(tmp_path):
    (tmp_path / "go.sh").write_text("x=1\necho $((x + 1))\n", "utf-8-sig", newline="\r\n")
    assert run(simulator(tmp_path, command="sh go.sh"), {}, tmp_path / "run") == (0, "2\n")


def test_a_copied_file_loses_only_its_byte_order_mark(tmp_path):
    (tmp_path / "mesh").write_bytes(b"\xef\xbb\xbf*NODE\r\n\xff")
    run(simulator(tmp_path, command="true", copy="mesh"), {}, tmp_path / "run")
    assert (tmp_path / "run" / "mesh").read_bytes() == b"*NODE\r\n\xff"


def test_support_files_keep_their_places_and_all_count_in_the_recipe(tmp_path):
    root = tmp_path / "study"
    (root / "case" / "empty").mkdir(parents=True)
    files = {
        "case/mesh": "mesh\n",
        "case/deck": '{% include "part" %}',
        "part": "{{ x }}\n",
        "../shared.dat": "shared\n",
        "go": "#!/bin/sh\ncat case/mesh case/deck shared.dat made; ls -d case/empty\n",
        "mesher.py": "import helper",
        "helper.py": "open('made', 'w').write('made\\n')",
        "library.dat": "",
    }
    for name, text in files.items():
        (root / name).write_text(text)
    (root / "go").chmod(0o755)
    settings = {
        "templates": ["case\\deck"],
        "copy": ["case", "../*.dat"],
        "watch": "library.dat",
        "prepare": "{{ python }} mesher.py",
        "command": "./go",
    }
    made = simulator(root, **settings)
    assert run(made, {"x": 2}, tmp_path / "run") == (0, "mesh\n2\nshared\nmade\ncase/empty\n")
    recipes = {made.recipe}
    for name, text in files.items():
        (root / name).write_text(text + "\n")
        recipes.add(simulator(root, **settings).recipe)
    assert len(recipes) == len(files) + 1


def test_a_stale_result_named_in_the_command_is_not_copied(tmp_path):
    (tmp_path / "result.txt").write_text("stale")
    assert run(simulator(tmp_path, command="cat result.txt"), {}, tmp_path / "run") == (1, "")
