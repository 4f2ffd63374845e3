"""Runs that fail, hang or stop half-way."""

import pytest

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.study.study import Study

IF_LARGE = 'if [ "$large" = 1 ]; then {}; fi'.format


@pytest.mark.parametrize(
    ("action", "settings", "reason"),
    [
        ('echo "y = 1"; exit 201', {}, "exit status 201"),
        ("exit 0", {}, "nothing matches"),
        ("y=NaN", {}, '"NaN" is not a finite number'),
        ("y=1.5e", {}, '"1.5e" is not a finite number'),
        ('printf "y = 1.2"; exit 0', {}, "cut short"),
        ('echo "y = 1"; printf "y"; exit 0', {}, "cut short"),
        ('echo "y = 1"; exit 0', {"simulator": 'require = "b ="'}, '"b =" is not in the log'),
        ("echo singular matrix >&2", {"simulator": 'forbid = "singular"'}, 'the log says "singular matrix"'),
        ("echo bad > x.sta", {"simulator": 'forbid = { file = "x.sta", text = "bad" }'}, 'x.sta says "bad"'),
        ("y=0", {"outputs": "range = [0.1, inf]"}, "y = 0 is outside its range"),
        ("kill -9 $$", {}, "killed by signal 9"),
    ],
)
def test_a_bad_run_is_recorded_with_its_reason_and_no_value(bench, action, settings, reason):
    study = bench.study(8, before=IF_LARGE(action), **settings)
    status = study.simulate(jobs=2)
    assert (status.done, status.failed, status.pending) == (6, 2, 0)
    runs = study.runs()
    failed = runs[runs.a > 0.75]
    assert failed.y.isna().all() and all(reason in text for text in failed.reason)
    assert reason in str(status)
    calls = len(bench.calls)
    study.simulate()
    assert len(bench.calls) == calls


def test_a_cut_first_run_is_found_out_by_the_second(bench):
    study = bench.study(4, before='[ $(wc -l < "$study/calls") = 1 ] && printf "y = 1" && exit 0')
    study.simulate()
    assert list(study.runs().status) == ["failed", "done", "done", "done"]


def test_a_solver_may_never_end_its_line_or_exit_1_when_well(bench):
    assert bench.study(4, before='printf "y = $y"; exit 1', simulator="exit_status = [0, 1]").simulate().done == 4


def test_failed_runs_are_retried_on_request_and_their_attempts_kept(bench):
    study = bench.study(8, before=IF_LARGE('[ -e "$study/mended" ] || exit 1'))
    assert study.simulate().failed == 2
    (bench.folder / "mended").touch()
    assert study.simulate(retry_failed=True).done == 8 and len(bench.calls) == 10
    assert study.runs(history=True).status.value_counts().to_dict() == {"done": 8, "replaced": 2}


def test_changed_checks_judge_the_kept_files_again(bench):
    noisy = IF_LARGE("echo WARNING")
    assert bench.study(8, before=noisy).simulate().failed == 0
    assert bench.study(8, before=noisy, simulator='forbid = "WARNING"').simulate().failed == 2
    assert bench.study(8, before=noisy).simulate().failed == 0
    assert len(bench.calls) == 8


def test_a_study_whose_first_runs_all_fail_stops_and_shows_the_log(bench):
    study = bench.study(50, before='[ -e "$study/licence" ] || { echo "no licence server" >&2; exit 3; }')
    with pytest.raises(PolyfidError, match=r"(?s)first 5 runs all failed.*exit status 3.*no licence server"):
        study.simulate()
    assert len(bench.calls) == 5
    (bench.folder / "licence").touch()
    assert study.simulate(jobs=2).done == 50


def test_quick_failures_do_not_stop_a_study_whose_good_runs_are_slow(bench):
    before = '[ "$large" = 1 ] && exit 1; until [ $(wc -l < "$study/calls") -ge 4 ]; do sleep 0.01; done; sleep 0.1'
    status = bench.study(8, before=before, simulator="give_up_after = 1").simulate(jobs=4)
    assert (status.done, status.failed) == (6, 2)


def test_a_corrected_regex_recovers_failed_runs_without_running_them(bench):
    bench.write(5)
    bench.edit("study.toml", "y = (", "Y = (")
    with pytest.raises(PolyfidError, match="nothing matches"):
        Study(bench.path).simulate()
    assert bench.study(5).simulate().done == len(bench.calls) == 5


def test_a_time_out_ends_the_whole_process_tree(bench):
    child = 'sh -c \'echo $$ >> "$0/pids"; exec sleep 300\' "$study"'
    hang = f"{child} & (setsid {child} &) ; echo 'y = 1'; wait"
    study = bench.study(4, before=IF_LARGE(hang), simulator="timeout = 1.5")
    status = study.simulate(jobs=2)
    assert (status.done, status.failed) == (3, 1) and "timed out after 1.5 s" in str(status)
    assert len(bench.lines("pids")) == 2
    bench.wait_for(lambda: not bench.alive(), 5)


def test_a_missing_program_and_a_failed_preparation_are_named(bench):
    assert "prepare ended with exit status 4" in str(bench.study(simulator='prepare = "exit 4"').check())
    assert 'the program "no-such-mesher" was not found' in str(
        bench.study(simulator='prepare = "no-such-mesher"').check()
    )
    assert not bench.calls


def test_a_solver_that_quietly_ignores_its_deck_is_pointed_out(bench):
    study = bench.study(4, before="echo ' *WARNING card not understood'; y=0")
    assert 'The log says "*WARNING card not understood"' in str(study.check())
    with pytest.warns(PolyfidWarning) as caught:
        study.run()
    assert '"y" is the same in all 4 runs' in str(caught[0].message)
