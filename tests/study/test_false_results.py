"""No run is recorded as good from an old, unfinished or diverged result, and no good one is thrown away."""

import json
import os
import shutil
import sqlite3
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context

import pytest

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.runner import leftovers
from polyfid.study.study import Study

# One of the four planned points has x over 0.75.
IF_LARGE = "case {{ x }} in 0.7[5-9]*|0.[89]*) %s;; *) %s;; esac"


@pytest.fixture
def study(tmp_path):
    def write(command, simulator="", output=r"regex = 'y=(\S+)'", runs=4, **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text)
        (tmp_path / "study.toml").write_text(f"""
            [inputs]
            x = {{ dist = "uniform", low = 0, high = 1 }}
            [simulator]
            command = {json.dumps(command)}
            runs = {runs}
            {simulator}
            [outputs.y]
            {output}
        """)
        return Study(tmp_path)

    return write


def good(study, **options):
    study.simulate(**options)
    runs = study.runs()
    return runs[runs.status == "done"]


BY_PATTERN = "file = 'res*.txt'\nregex = 'y=(\\S+)'"
POST = "def y(folder): return (folder / 'res1.txt').read_text().split('=')[-1].split()[0]"


@pytest.mark.parametrize("output", [BY_PATTERN, "function = 'post.py:y'"])
@pytest.mark.parametrize(("failing", "writes"), [("true", ">"), ("echo started >> res1.txt", ">>")])
def test_a_copied_old_result_is_never_read(study, output, failing, writes):
    command = "date > mesh; " + IF_LARGE % (failing, f"echo y={{{{ x }}}} {writes} res1.txt")
    runs = good(study(command, 'copy = ["res1.txt", "mesh"]', output, res1_txt="y=777\n", mesh="", post_py=POST))
    assert len(runs) == 3 and (runs.y == runs.x).all()


def test_a_copied_log_vouches_for_nothing_and_a_copied_restart_file_hides_nothing(study):
    command = "echo y={{ x }} > res1.txt; " + IF_LARGE % ("true", "echo finished > log")
    settings = 'copy = ["res0.txt", "log"]\nrequire = { file = "log", text = "finished" }'
    assert len(good(study(command, settings, BY_PATTERN, res0_txt="y=777\n", log="finished\n"))) == 3


@pytest.mark.parametrize("start", ["sh", "setsid sh"])
def test_a_solver_in_the_background_is_waited_for(study, start):
    command = f"echo y=1; {start} -c 'sleep 0.2; echo y={{{{ x }}}}' & sleep 300 &"
    runs = good(study(command, runs=1))
    assert list(runs.y) == list(runs.x) != []


def test_an_idle_leftover_fails_the_run_unless_it_is_declared_a_helper(study, monkeypatch):
    monkeypatch.setattr(leftovers, "_IDLE_SECONDS", 0.3)
    command = "(sleep 300; echo y=2) & echo y={{ x }}"
    assert "idle in the background" in str(study(command, runs=1).simulate())
    assert "timed out" in str(study(command, "timeout = 0.1", runs=1).simulate())
    assert len(good(study(command, 'background = "end"', runs=1))) == 1


def test_an_interrupted_solver_in_the_background_is_not_recorded(study, tmp_path):
    def interrupt(_):
        if (tmp_path / "begun").exists():
            raise KeyboardInterrupt

    made = study("echo y={{ x }}; (sleep 0.2; date > {{ study_dir }}/begun; sleep 300; echo y=2) &", runs=1)
    with pytest.raises(KeyboardInterrupt):
        made.simulate(progress=interrupt)
    assert made.status().pending == 1 and not list(tmp_path.rglob("polyfid-run.json"))


@pytest.mark.parametrize("word", ["NaN", "-nan(ind)", "+Infinity", "-1.#IND00", "********"])
def test_a_pattern_for_digits_does_not_fall_back_on_an_earlier_iteration(study, word):
    command = "echo 'y= nan'; echo 'y= 1.5'; echo INFO; " + IF_LARGE % (f"echo 'y= {word}'", "echo y= {{ x }}")
    runs = good(study(command, output=r"regex = 'y= *(\d\.\d+)$'"))
    assert len(runs) == 3 and (runs.y == runs.x).all()


@pytest.mark.filterwarnings("ignore::polyfid.errors.PolyfidWarning")
@pytest.mark.parametrize("budget", ["", "budget = 12"])
def test_a_study_names_its_failure_code(study, budget, tmp_path):
    study(IF_LARGE % ("echo y=0.5", "echo y={{ x }}"), runs=8)
    path = tmp_path / "study.toml"
    text = path.read_text().replace("runs = 8", "") if budget else path.read_text()
    path.write_text(f"failure_codes = [0.5]\n{budget}\n{text}")
    model = Study(path).run()
    assert model.n_failed_ and model.predict([[0.7]]) == pytest.approx(0.7, abs=1e-3)


def test_the_name_of_a_norm_is_no_divergence(study):
    assert len(good(study("echo 'error in the inf norm: {{ x }}'", output=r"regex = 'error\D*(\S+)'"))) == 4


def test_a_log_that_only_mentions_a_full_disk_stops_nothing(study):
    command = "echo 'cache off: No space left on device'; " + IF_LARGE % ("echo diverged; exit 1", "echo y={{ x }}")
    assert len(good(study(command))) == 3


def test_a_failed_write_stops_the_study_although_the_command_exits_0(study):
    with pytest.raises(PolyfidError, match="ran out of disk space"):
        study("echo y={{ x }}; echo 'cat: write error: No space left on device'").simulate()


@pytest.mark.parametrize(
    "command",
    [
        "cat {{ study_dir }}/mat.dat",
        "cat < '{{ study_dir }}'/mat.dat",
        "dd if={{ study_dir }}/mat.dat",
        'sh -c "cat {{ study_dir }}/mat.dat"',
        "cat ../../../mat.dat",
        "cd {{ study_dir }} && cat mat.dat",
        "cat {{ study_dir }}/*.dat",
    ],
)
def test_an_edit_of_a_named_file_sets_the_runs_aside_until_it_is_undone(study, command):
    command += "; : {{ x }}"
    first = good(study(command, runs=2, mat_dat="y=1\n"))
    with pytest.warns(PolyfidWarning, match=r"has changed \(mat.dat\)"):
        assert list(good(study(command, runs=3, mat_dat="y=2\n")).y) == [2, 2, 2]
    assert good(study(command, runs=2, mat_dat="y=1\n")).equals(first)


@pytest.mark.parametrize("exists", [True, False])
def test_files_that_the_runs_write_set_nothing_aside(study, tmp_path, exists):
    command = "echo y={{ x }} | tee y; cp y {{ study_dir }}/last; cat {{ study_dir }}/mat.dat >> {{ study_dir }}/calls"
    study(command, mat_dat="call\n", **({"last": "", "calls": ""} if exists else {}))
    for runs in (1, 3, 4):
        assert study(command, runs=runs).simulate().done == runs
    assert (tmp_path / "calls").read_text() == 4 * "call\n"


def test_an_edit_of_a_named_file_stops_a_running_study(study):
    command = "echo y={{ x }}; test -e ../00002* && cp stdout.txt {{ study_dir }}/notes; true"
    with pytest.raises(PolyfidError, match=r"notes changed while.*unwatched"):
        study(command, notes="").simulate()
    assert study(command, 'unwatched = "notes"').status().done == 2


def test_a_file_named_by_a_label_counts_and_its_neighbours_do_not(study, tmp_path):
    def labelled(**files):
        path = study("echo {{ x }}", **files).definition.path
        text = path.read_text().replace("echo", "cat {{ study_dir }}/{{ m }}.csv; :")
        path.write_text(text.replace("[inputs]", '[inputs]\nm = ["mild steel", "tin"]'))
        return Study(path)

    assert labelled(**{"mild steel_csv": "y=1\n"}, tin_csv="y=2\n", runs_csv="").simulate().done == 4
    assert labelled(runs_csv="exported").status().done == 4
    assert labelled(**{"mild steel_csv": "y=3\n"}).status().outdated == 4


def test_a_named_file_that_was_missing_at_first_counts(study):
    command = "cat {{ study_dir }}/mat.dat && : {{ x }}"
    assert study(command).simulate().failed == study(command, mat_dat="y=1\n").simulate().done == 4
    assert study(command, mat_dat="y=2\n").status().outdated == 4


def test_a_log_that_levels_share_sets_none_aside(bench):
    for coarse in (2, 4, 6):
        bench.write(1, coarse=coarse)
        bench.edit("study.toml", "{{ study_dir }}", "{{ study_dir }} --log {{ study_dir }}/calls")
        assert Study(bench.path).simulate().done == len(bench.calls) == coarse + 1


def test_runs_recorded_before_named_files_counted_are_kept(study, tmp_path):
    command = "cat {{ study_dir }}/mat.dat; : {{ x }}"
    first = good(study(command, 'unwatched = "mat.dat"', mat_dat="y=1\n"))
    with closing(sqlite3.connect(tmp_path / "study.runs" / "store.sqlite")) as store, store:
        store.execute("""UPDATE recipes SET description = json_remove(description, '$."named files"', '$.settled')""")
        # The recipe that the first release gives this study.
        assert store.execute("SELECT recipe FROM recipes").fetchall() == [("34c9edea4bf7a0a1",)]
    assert good(study(command)).equals(first)
    assert study(command, mat_dat="y=2\n").status().outdated == 4


def test_a_renamed_study_keeps_its_runs_and_a_copy_has_its_own(bench):
    bench.study(3).simulate()
    assert Study(shutil.copy(bench.path, bench.folder / "copy.toml")).status().done == 0
    renamed = Study(bench.path.rename(bench.folder / "wing.toml"))
    assert renamed.status().done == renamed.simulate().done == len(bench.calls) == 3
    assert [path.name for path in bench.folder.glob("*.runs")] == ["wing.runs"]
    for name in ("a.runs", "b.runs"):
        shutil.copytree(bench.folder / "wing.runs", bench.folder / name)
    with pytest.raises(PolyfidError, match=r"Rename the one to go on with to copy\.runs"):
        Study(bench.folder / "copy.toml")


def test_a_solver_that_kills_its_pool_costs_only_its_own_run(bench):
    study = bench.study(8, before=f'[ "$large" = 1 ] && [ $PPID != {os.getpid()} ] && kill -9 $PPID')
    with ProcessPoolExecutor(2, get_context("fork")) as pool:
        status = study.simulate(executor=pool)
    assert (status.done, status.failed) == (6, 2) and "its worker died" in str(status)
