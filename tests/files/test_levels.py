import numpy as np
import pandas as pd
import pytest
from scipy import stats

from polyfid.errors import PolyfidError
from polyfid.inputs import Inputs, categories

pytestmark = pytest.mark.filterwarnings("error::polyfid.errors.PolyfidWarning")

RUNS = pd.DataFrame(np.random.default_rng(0).random((20, 3)), columns=["span", "angle", "drag"])


@pytest.fixture
def read(read_frames):
    return read_frames


def with_first(name, values):
    return pd.concat([pd.DataFrame({name: values}, index=RUNS.index), RUNS], axis=1)


def test_columns_match_whatever_their_order_case_or_padding(read):
    cheap, fine = read(
        RUNS[["drag", "angle", "span"]].set_axis([" DRAG", "Angle ", "span"], axis=1), RUNS, outputs=["Drag"]
    )
    for level in (cheap, fine):
        pd.testing.assert_frame_equal(pd.concat([level.runs.X, level.runs.y], axis=1), RUNS)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("", np.arange(20)[::-1] * 3, "a row counter"),
        ("eval_id", [*range(10), *range(10)], "a row counter"),
        ("Run No.", np.arange(20) + 100, "a row counter"),
        ("case", np.arange(20) * 7 % 20, "a row counter"),
        ("Versuch", np.arange(1, 21), "a row counter"),
        ("name", [f"run {i}" for i in range(20)], "a label for each row"),
        ("solver", "ccx", "constant text"),
        ("notes", ["redo", "odd", *[None] * 18], "remarks"),
        ("blank", np.nan, "empty"),
        ("polyfid_level", "fine", "polyfid's own"),
        ("polyfid_seconds", np.linspace(1, 2, 20), "polyfid's own"),
    ],
)
def test_columns_that_are_never_inputs(read, name, values, reason):
    (level,) = read(with_first(name, values))
    assert level.roles.inputs == ("span", "angle")
    assert list(level.roles.unused.values()) == [reason]
    assert reason in str(level)


@pytest.mark.parametrize(
    ("name", "values"),
    [("ID", np.linspace(0.5, 2, 20)), ("case", [1, 2] * 10), ("alloy", ["a", "b"] * 10), ("g", 9.81)],
)
def test_inputs_that_resemble_them(read, name, values):
    assert read(with_first(name, values))[0].roles.inputs == (name, "span", "angle")


def test_a_sweep_over_whole_numbers_is_an_input(read):
    assert read(with_first("blades", range(1, 21))[["blades", "drag"]])[0].roles.inputs == ("blades",)


def test_cheap_runs_show_that_a_short_column_holds_categories(read):
    cheap = with_first("alloy", ["a", "b", "c", "d"] * 5)
    assert "alloy" in read(cheap, cheap[:3])[-1].roles.inputs


def test_weights_and_failed_runs(read):
    frame = RUNS.assign(polyfid_weight=np.arange(1.0, 21), status="ok")
    frame.loc[3, ["drag", "status"]] = np.nan, "crashed"
    for level in read(frame, frame):
        assert level.roles.inputs == ("span", "angle")
        np.testing.assert_array_equal(level.runs.weights, np.arange(1, 21))
        assert level.runs.y["drag"].isna().sum() == 1


def test_wildcards_pick_the_outputs_in_file_order(read):
    frame = RUNS.rename(columns={"drag": "u_10 [m]"}).assign(**{"u_2 [m]": 1.5})
    assert read(frame, outputs=["U_* [m]"])[0].roles.outputs == ("u_10 [m]", "u_2 [m]")


def test_a_fault_in_an_unused_column_does_not_matter(read):
    frame = with_first("seconds", ["slow", *np.linspace(1, 2, 19)])
    assert read(frame, ignore=["seconds"])[0].roles.inputs == ("span", "angle")
    assert read(frame, inputs=["angle"])[0].roles.inputs == ("angle",)
    with pytest.raises(PolyfidError, match='line 2, column "seconds"'):
        read(frame)


def test_an_inputs_file_decides_the_columns_and_their_order(read):
    inputs = Inputs({"Angle": stats.uniform(), "grade": categories([304, 316])})
    (level,) = read(with_first("grade", [304.0, 316.0] * 10), inputs=inputs)
    assert list(level.runs.X) == ["Angle", "grade"]
    assert list(level.runs.X["grade"][:2]) == [304, 316]
    assert level.roles.unused == {"span": "not among the inputs"}


def test_tables_with_no_header_go_by_position(read):
    bare = RUNS.to_csv(index=False, header=False)
    pd.testing.assert_frame_equal(read(bare, RUNS)[0].runs.X, RUNS[["span", "angle"]])
    inputs = Inputs({"span": stats.uniform(), "angle": stats.uniform()})
    for level in read(bare, bare, outputs=["3"], inputs=inputs):
        pd.testing.assert_frame_equal(level.runs.X, RUNS[["span", "angle"]])


@pytest.mark.parametrize(
    "frame",
    [
        RUNS.assign(lift=RUNS["drag"][::-1].to_numpy()),
        RUNS.assign(lift=np.exp(RUNS["span"]))[["span", "angle", "lift", "drag"]],
    ],
)
def test_a_second_output_must_be_given_a_role(read, frame):
    with pytest.raises(PolyfidError, match=r'"lift" .* may be a result'):
        read(frame)
    assert read(frame, ignore=["lift"])[0].roles.inputs == ("span", "angle")
    assert read(frame, inputs=["span", "lift"])[0].roles.inputs == ("span", "lift")


def test_a_cheap_table_may_lack_an_input(read):
    cheap, _ = read(RUNS[["span", "drag"]], RUNS)
    assert cheap.lacks == ("angle",)
    assert list(cheap.runs.X) == ["span"]


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        ([RUNS], {"outputs": ["darg"]}, 'level0.csv has no column "darg". Did you mean "drag"'),
        ([RUNS], {"ignore": ["spam"]}, 'no column "spam"'),
        ([RUNS], {"inputs": ["drag"]}, "one role"),
        ([RUNS], {"inputs": Inputs({"chord": stats.uniform()})}, 'no column "chord"'),
        ([RUNS[["drag"]]], {}, "no input columns"),
        ([RUNS.assign(drag="bad")], {}, 'line 2, column "drag": "bad" is not a number'),
        ([RUNS.assign(drag=np.nan)], {}, "has no numbers"),
        ([RUNS.assign(span=RUNS["span"].mask(RUNS.index == 4))], {}, 'line 6, column "span": an empty or NaN cell'),
        ([RUNS.assign(polyfid_weight=-1)], {}, "is not a weight"),
        ([RUNS.assign(polyfid_level=["a", "b"] * 10)], {}, "--levels"),
        ([RUNS, RUNS.assign(polyfid_level=["a", "b"] * 10)], {}, "several levels"),
        ([with_first("alloy", ["steel"] * 10 + ["tin"] * 9 + ["Steel"])], {}, '"steel" in .* and "Steel" in'),
        ([RUNS[["span", "angle"]], RUNS], {}, 'level0.csv has no column "drag"'),
        ([RUNS.assign(angle=99).rename(columns={"angle": "angel"}), RUNS], {}, 'no column "angle", but has "angel"'),
        ([RUNS.rename(columns={"angle": "AoA"}), RUNS], {}, 'but has "AoA"'),
        (["x,drag\nmm,N\n1,2\n", "x,drag\nm,N\n1,2\n"], {}, "is in mm, but .* has it in m"),
    ],
)
def test_refusals(read, frames, options, message):
    with pytest.raises(PolyfidError, match=message):
        read(*frames, **options)
