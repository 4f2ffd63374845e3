"""Mistakes in a study file are told before anything runs."""

import pytest

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.study.study import Study


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("templates =", "template =", 'simulator.template: this key is not known here. Did you mean "templates"'),
        ("runs = 8", "run = 8", 'levels.fine.run: .*Did you mean "runs"'),
        ("runs = 8", "runs = 8\ncopy_files = []", 'levels.fine.copy_files: .*"copy"'),
        ("[outputs.y]", "[output.y]", 'output: .*Did you mean "outputs"'),
        ("regex =", "regexp =", 'outputs.y.regexp: .*Did you mean "regex"'),
        ('"normal"', '"normale"', 'inputs.b: .*Did you mean "normal"'),
        ("runs = 8", "", "levels.fine: runs is missing"),
        ("runs = 8", "runs = -1", "levels.fine.runs: .*0"),
        ("runs = 8", "runs = 100_000_000", "levels.fine.runs: .*1000000"),
        ("runs = 8", "runs = 8\ntimeout = 'soon'", 'levels.fine.timeout: "soon" is not a duration'),
        ("runs = 8", "runs = 8\nnumber_format = 'q'", "not a number format"),
        ('["deck.txt"]', '["dekc.txt"]', 'templates: dekc.txt does not exist.*Did you mean "deck.txt"'),
        ("gain = 1", "gian = 1", 'deck.txt, line 3: "gain" is neither an input nor one of vars. Did you mean "gian"'),
        ("gain = 1", "gain = 1, a = 2", '"a" is both an input and one of vars'),
        ("sh solver.sh", "sh\u00a0solver.sh", "no-break"),
        ("study_dir", "studydir", 'command .*Did you mean "study_dir"'),
        ("sh solver.sh", "sh 'solver.sh", "command: no closing quotation"),
        ("command =", "function = 'model.py:f'\ncommand =", "either command .* or function"),
        ("command =", "copy = '.'\ncommand =", "holds the study's own runs"),
        ("(\\S+)", "(\\S+", "outputs.y.regex: this is not a regular expression"),
        ("(\\S+)", "(\\S+) (\\S+)", "regex may capture one number"),
        ("regex =", "column = 1\nregex =", "regex and column are different ways"),
        ("regex = 'y = (\\S+)'", "", "outputs.y: say how to read it"),
        ("regex =", "grid = [1, 0]\nregex =", "grid must increase"),
        ("regex =", "grid = { start = 0, stop = 1, count = 1e12 }\nregex =", "outputs.y.grid: write a list"),
        ("regex =", "file = 'solver.sh'\nregex =", "solver.sh is also copied"),
        ("regex =", "file = '../out.txt'\nregex =", "outputs.y.file: name a file inside the run's own folder"),
        ("command =", "copy = '*'\ncommand =", "holds the study's own runs"),
        ("[outputs.y]", "[outputs.a]", '"a" is blank, or is also an input'),
        ("[outputs.y]", "[levels.fine.outputs.yy]\ncolumn = 1\n[outputs.y]", 'Did you mean "y"'),
        ("[outputs.y]", "[cluster]\nkind = 'slrum'\n[outputs.y]", 'cluster.kind: .*Did you mean "slurm"'),
    ],
)
def test_a_mistake_is_named(bench, old, new, message):
    bench.write()
    bench.edit("study.toml", old, new)
    with pytest.raises(PolyfidError, match=message) as caught:
        Study(bench.path)
    assert "study.toml" in str(caught.value) and not (bench.folder / "study.runs").exists()


def test_a_broken_template_is_named_with_its_line(bench):
    bench.edit("deck.txt", "{{ b }}", "{{ b }")
    with pytest.raises(PolyfidError, match=r"deck\.txt, line 2"):
        bench.study()


def test_an_input_that_reaches_no_solver_is_pointed_out(bench):
    bench.edit("deck.txt", "{{ b }}", "2")
    with pytest.warns(PolyfidWarning, match='no template or command uses "b"'):
        bench.study()


def test_a_level_overrides_keys_and_outputs_and_merges_vars(bench):
    bench.write(2, coarse=2, simulator="vars = { gain = 5, shift = 10 }")
    own = "command = 'echo estimate {{ gain + shift }}'\n[levels.coarse.outputs.y]\nregex = 'estimate (.*)'\n"
    bench.edit("study.toml", "[levels.fine]", own + "[levels.fine]")
    coarse, fine = Study(bench.path).check().trials
    assert coarse.outputs == {"y": 10.9}
    assert fine.outputs == {"y": fine.record.inputs["a"] + fine.record.inputs["b"]}


def test_whole_numbers_stay_whole_and_labels_stay_text(tmp_path):
    (tmp_path / "study.toml").write_text("""
        [inputs]
        n = { dist = "integer", low = 1, high = 2 }
        "the kind" = ["a b", "$(exit 1); 'c'"]
        [simulator]
        command = '''sh -c 'echo $(($0 * ${#1}))' {{ n }} {{ inputs["the kind"] }}'''
        runs = 16
        [outputs.y]
        column = 1
    """)
    study = Study(tmp_path)
    assert study.simulate().done == 16
    runs = study.runs()
    assert len(runs) == 4 and (runs.y == runs.n * runs["the kind"].str.len()).all()
