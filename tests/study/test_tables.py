"""Runs to and from tables, and the stored format."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.files.writing import write_table
from polyfid.study.study import Study

CURVE = "[outputs.c]\nregex = '= (\\S+)'\ngrid = [0, 0.5]"


def test_exported_runs_import_into_a_copy_which_then_runs_nothing(bench, other_bench, tmp_path):
    settings = {"coarse": 8, "before": '[ "$large" = 1 ] && exit 1', "outputs": CURVE}
    study, copy = bench.study(4, **settings), other_bench.study(4, **settings)
    study.simulate()
    write_table(study.runs(), tmp_path / "runs.csv")
    assert copy.import_runs(tmp_path / "runs.csv") == 12
    assert copy.import_runs(tmp_path / "runs.csv") == 0
    status = copy.simulate()
    assert (status.done, status.failed, other_bench.calls) == (9, 3, [])
    columns = ["a", "b", "y", "c[0]", "c[0.5]", "status"]
    pd.testing.assert_frame_equal(bench.results(copy)[columns], bench.results(study)[columns])


def test_imported_runs_join_the_planned_ones(bench, tmp_path):
    (tmp_path / "old.csv").write_text("Y;note; B ;A\r\n2,5;x;2;0,5\r\n;y;1,5;0,25\r\n")
    study = bench.study(3, coarse=4)
    assert study.import_runs(tmp_path / "old.csv", level="fine") == 2
    assert study.simulate().levels[1].extra == 1
    with study.session() as session:
        runs = session.recorded("fine")
    extra = np.column_stack([runs.X, runs.y])[3:]
    np.testing.assert_array_equal(extra[np.argsort(extra[:, 0])], [[0.25, 1.5, np.nan], [0.5, 2, 2.5]])


def test_history_does_not_bring_old_decks_back_in(bench):
    bench.study(2).simulate()
    bench.edit("deck.txt", "{{ gain }}", "7")
    study = Study(bench.path)
    with pytest.warns(PolyfidWarning, match="has changed"):
        assert study.import_runs(study.runs(history=True)) == 0


@pytest.mark.parametrize(
    ("table", "level", "message"),
    [
        ({"a": [0.5], "b": [2], "y": [1]}, None, "which level"),
        ({"a": [0.5], "b": [2], "y": [1]}, "fien", 'Did you mean "fine"'),
        ({"a": [0.5], "bb": [2], "y": [1]}, "fine", 'no column "b". Did you mean "bb"'),
        ({"a": [0.5, 0.6], "b": [2, None], "y": [1, 2]}, "fine", 'row 2, column "b"'),
        ({"a": [0.5, 0.6], "b": [2, 2], "y": [1, "n/a*"]}, "fine", 'column "y"'),
        ({"a": [0.5, 0.6], "b": [2, 2], "y": [1, 2], "level": ["fine", "medium"]}, None, 'no level "medium"'),
    ],
)
def test_a_bad_table_imports_nothing(bench, table, level, message):
    study = bench.study(2, coarse=2)
    with pytest.raises(PolyfidError, match=message):
        study.import_runs(pd.DataFrame(table), level=level)
    assert study.runs().empty


def test_wrong_units_and_clashing_rows_are_pointed_out(bench):
    with pytest.warns(PolyfidWarning, match='most in "b"'):
        bench.study().import_runs(pd.DataFrame({"a": [0.5], "b": [2000], "y": [1]}))
    with pytest.warns(PolyfidWarning, match="1 rows repeat the inputs"):
        assert bench.study().import_runs(pd.DataFrame({"a": [0.5, 0.5], "b": [2, 2], "y": [1, 3]})) == 1


def test_a_store_of_format_1_opens_and_needs_no_run(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "store-format-1", tmp_path / "study")
    study = Study(folder)
    status = study.status()
    assert (status.done, status.failed, status.pending, status.outdated) == (18, 6, 0, 2)
    model = study.run()
    assert {path.name for path in study.definition.home.iterdir()} == {"store.sqlite", "lock"}
    runs = study.runs(level="fine").dropna()
    assert len(runs) == 7
    np.testing.assert_allclose(runs[["y", "curve[0]", "curve[1]"]].T, [runs.a + runs.b, runs.a, runs.b])
    np.testing.assert_allclose(model.predict([[0.4, 2.2]]), [[2.6, 0.4, 2.2]], rtol=1e-3)
