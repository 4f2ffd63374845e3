"""Columns that must not become inputs or results by accident."""

import numpy as np
import pandas as pd
import pytest

from polyfid.errors import PolyfidError, PolyfidWarning


def runs(count, seed=0):
    frame = pd.DataFrame(np.random.default_rng(seed).uniform(1, 2, (count, 3)), columns=["w", "h", "k"])
    return frame.assign(drag=frame.w * frame.h**2 + np.sin(3 * frame.k))


def inserted(frame, position, name, values):
    frame = frame.copy()
    frame.insert(position, name, values)
    return frame


RUNS = runs(24)
CURVES = runs(6).merge(pd.DataFrame({"t": [0, 0.5, 1, 2]}), how="cross")[["w", "h", "t", "drag"]]
GROUP = np.repeat(np.arange(6), 4)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Run", GROUP + 1),
        ("design", 7 * GROUP + 100),
        ("case", GROUP),
        ("ID", GROUP + 17),
        ("Versuch", GROUP + 1),
        ("Name", [f"DP {k}" for k in GROUP]),
        ("config", np.array(list("ABCDEF"))[GROUP]),
        ("wing", [f"W{k:02}" for k in GROUP]),
        ("blade_id", np.random.default_rng(0).permutation(24) + 50),
        ("CPU time (s)", np.linspace(3, 9, 24) ** 2),
        ("date", ["2024-03-05", "2024-03-06"] * 12),
        ("StdOrder", np.random.default_rng(0).permutation(24) + 1),
        ("Lauf", np.delete(np.arange(1, 27), [3, 11])),
        ("exit code", 0),
        ("fidelity", 2),
    ],
)
def test_labels_and_records_are_no_inputs(read_frames, name, values):
    assert read_frames(inserted(CURVES, 0, name, values))[0].roles.inputs == ("w", "h", "t")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("alloy", np.array(["tin", "lead"])[GROUP % 2]),
        ("blades", GROUP + 3),
        ("design", [1, 2, 2, 1] * 6),
        ("load", ["low", "high"] * 12),
        ("model", ["sst", "sa"] * 12),
        ("dp", 500 * GROUP + 100),
        ("level", np.random.default_rng(0).random(24)),
    ],
)
def test_inputs_that_resemble_them(read_frames, name, values):
    assert read_frames(inserted(CURVES, 0, name, values))[0].roles.inputs == (name, "w", "h", "t")


@pytest.mark.parametrize("position", [0, 3, 4])
@pytest.mark.parametrize(
    "values", [RUNS.w * RUNS.h * RUNS.k, 2 * RUNS.w + 3 * RUNS.k, np.exp(4 * RUNS.h - 5 * RUNS.k), RUNS.w / RUNS.k**2]
)
def test_a_second_result_is_refused_wherever_it_stands(read_frames, position, values):
    with pytest.raises(PolyfidError, match="may be a result"):
        read_frames(inserted(RUNS, position, "mass", values))


@pytest.mark.parametrize("count", [5, 9, 12, 30])
def test_independent_inputs_are_not_taken_for_results(read_frames, count):
    for seed in range(5):
        assert read_frames(runs(count, seed))[0].roles.inputs == ("w", "h", "k")


def test_cheap_runs_show_a_second_result_that_few_expensive_ones_cannot(read_frames):
    cheap = inserted(RUNS, 3, "mass", RUNS.w * RUNS.h * RUNS.k)
    with pytest.raises(PolyfidError, match=r'level0.csv: "mass" follows'):
        read_frames(cheap.iloc[:, ::-1], cheap[:5])


@pytest.mark.parametrize("count", [12, 20, 60])
def test_a_weak_input_after_the_output(read_frames, count):
    frame = runs(count).assign(drag=lambda frame: frame.w * frame.h**2 + 0.01 * frame.k)
    assert read_frames(frame[["w", "h", "drag", "k"]])[0].roles.inputs == ("w", "h", "k")
    noise = np.random.default_rng(1).lognormal(-9, 1, count)
    assert read_frames(frame.assign(residual=noise))[0].roles.inputs == ("w", "h", "k")


def test_a_verdict_or_an_uncertainty_after_the_output(read_frames):
    frame, coat = runs(40), np.resize(["tin", "zinc"], 40)
    for name, values in {"safe": frame.drag < 3, "drag_error": runs(40, 1).w - runs(40, 2).w}.items():
        with pytest.raises(PolyfidError, match=f'"{name}" comes after'):
            read_frames(frame.assign(**{name: values}))
    assert "coat" in read_frames(frame.assign(drag=frame.drag + 9 * (coat == "tin"), coat=coat))[0].roles.inputs


def test_inputs_after_the_output_and_parts_of_a_mixture(read_frames):
    assert read_frames(RUNS[["w", "h", "drag", "k"]])[0].roles.inputs == ("w", "h", "k")
    assert read_frames(CURVES[["w", "h", "drag", "t"]])[0].roles.inputs == ("w", "h", "t")
    assert read_frames(RUNS.assign(g=9.81))[0].roles.inputs == ("w", "h", "k", "g")
    assert read_frames(RUNS.assign(k=(5 - RUNS.w - RUNS.h).round(3)))[0].roles.inputs == ("w", "h", "k")


@pytest.mark.parametrize("inputs", [(), ("w", "h", "k")])
@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("Status", "OK", "Diverged"),
        ("converged", True, False),
        ("success", 1, 0),
        ("exit_code", 0, 139),
        ("Ergebnis", "done", "timed out"),
    ],
)
def test_a_run_has_failed_if_its_status_says_so(read_frames, inputs, name, good, bad):
    frame = RUNS.assign(**{name: [bad if k in (2, 7) else good for k in range(24)]})
    with pytest.warns(PolyfidWarning, match="line 4: the status of 2"):
        (level,) = read_frames(frame, inputs=inputs)
    assert level.roles.inputs == ("w", "h", "k")
    assert list(np.flatnonzero(level.runs.y["drag"].isna())) == [2, 7]
    assert read_frames(frame, ignore=[name])[0].runs.y["drag"].notna().all()


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("status", [0, 1, 1] * 8, "looks like the status"),
        ("failed", [False, True] * 12, "looks like the status"),
        ("coat", ["zinc", "NA", "NA"] * 8, '--category "coat"'),
        ("alloy", ["tin", *[""] * 11, "lead", *[""] * 11], "Fill it in"),
        ("fidelity", ["panel"] * 18 + ["rans"] * 6, '--levels "panel,rans"'),
        ("fidelity", [1, 2] * 12, "--levels"),
        ("level", [0] * 6 + [1] * 18, '--levels "1,0"'),
        ("mesh size", [0.1] * 18 + [0.2] * 6, "--levels"),
        ("solver", ["xfoil"] * 18 + ["su2"] * 6, "--levels"),
        ("n_cells", [1e4] * 18 + [1e6] * 6, "--levels"),
        ("model", ["RANS", "LES"] * 12, "--levels"),
        ("high_fidelity", [False] * 18 + [True] * 6, '--levels "False,True"'),
        ("Netz", ["coarse", "fine"] * 12, "--levels"),
        ("fidelity", ["low"] * 18 + [""] + ["high"] * 5, "line 20.* Give each run its level"),
    ],
)
def test_what_is_ambiguous_is_refused(read_frames, name, values, message):
    with pytest.raises(PolyfidError, match=message):
        read_frames(inserted(RUNS, 0, name, values))


@pytest.mark.parametrize(
    ("name", "levels", "options"),
    [
        ("Fidelity", ["low", "medium", "High"], {}),
        ("mesh", ["coarse", "medium", "fine"], {"inputs": ["w", "h", "k"]}),
        ("origin", ["LF", "MF", "HF"], {}),
        ("level", ["cheap1", "cheap2", "expensive"], {}),
        ("level", [0, 1, 2], {}),
        ("Netz", ["coarse", "fine", "very fine"], {"fidelity": "netz"}),
        ("dx", [0.4, 0.2, 0.1], {"fidelity": "dx", "order": ["0.4", "0.2", "0.1"]}),
        ("solver", ["panel", "euler", "rans"], {"order": ["Panel", "euler", "rans"]}),
    ],
)
def test_levels_from_one_table(read_frames, name, levels, options):
    parts = [runs(count, count) for count in (20, 9, 4)]
    parts[0] = parts[0].drop(columns="k")
    stacked = pd.concat([part.assign(**{name: level}) for part, level in zip(parts, levels, strict=True)][::-1])
    for level, part in zip(read_frames(stacked, **options), parts, strict=True):
        pd.testing.assert_frame_equal(pd.concat([level.runs.X, level.runs.y], axis=1), part)


def test_a_column_with_a_role_is_not_the_fidelity(read_frames):
    frame = inserted(RUNS, 0, "mesh", ["coarse", "fine"] * 12)
    assert read_frames(frame, categories=["mesh"])[0].roles.inputs == ("mesh", "w", "h", "k")
    assert len(read_frames(frame, ignore=["mesh"])[0].runs.y) == 24
    assert len(read_frames(frame, order=["fine"])[0].runs.y) == 12
    with pytest.raises(PolyfidError, match='no level "fin"'):
        read_frames(frame, order=["coarse", "fin"])
