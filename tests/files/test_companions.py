"""Columns of derivatives and of noise."""

import numpy as np
import pandas as pd
import pytest

from polyfid.errors import PolyfidError
from polyfid.files.levels import read_levels
from polyfid.notation import find_derivatives, find_noises

X = np.random.default_rng(0).random((30, 2))
TABLE = pd.DataFrame({"alpha": X[:, 0], "Mach": X[:, 1], "CD": X[:, 0] ** 2 + X[:, 1], "CL": X[:, 0] * X[:, 1]})
SLOPES = 2 * X[:, 0]


@pytest.fixture
def read(tmp_path):
    def levels(*frames, outputs=("CD",), **options):
        paths = [tmp_path / f"{place}.csv" for place in range(len(frames))]
        for frame, path in zip(frames, paths, strict=True):
            frame.to_csv(path, index=False)
        return read_levels(paths, outputs, **{"ignore": ["CL"] * ("CL" not in outputs)} | options)

    return levels


@pytest.mark.parametrize(
    "name",
    [
        *("dCD/dalpha", "d(CD)/d(alpha)", "dCD_dalpha", "dCDdAlpha", "d CD / d alpha", "∂CD/∂alpha", "d_CD_d_alpha"),
        *("D[CD]/D[alpha]", "dCD.dalpha", "grad_CD_alpha", "CD_grad_alpha", "CD_wrt_alpha", "dCD/dalpha [1/deg]"),
        *("dCD/dalpha (1/deg)", "DCD/DALPHA", "sens_CD_alpha"),
    ],
)
def test_a_derivative_is_known_by_its_name(name):
    assert find_derivatives([name], ["CD", "CL"], ["alpha", "Mach"]) == {name: ("CD", "alpha")}
    assert find_derivatives([name], ["CD [-]"], ["alpha (deg)"]) == {name: ("CD [-]", "alpha (deg)")}


def test_names_that_resemble_each_other_are_kept_apart():
    columns = ["ddrag/dT", "ddrag/dt", "ddrag_dd", "du[0.5]/dx_1", "du[5]/dx_10", "dp/dT", "damped"]
    assert list(find_derivatives(columns, ["drag", "u[0.5]", "u[5]"], ["T", "t", "d", "x_1", "x_10"]).values()) == [
        *(("drag", "T"), ("drag", "t"), ("drag", "d"), ("u[0.5]", "x_1"), ("u[5]", "x_10"))
    ]


def test_noise_is_known_by_its_name_and_a_yield_stress_is_not_noise():
    columns = ["sigma_y", "y", "do", "dose", "y_std", "sd(y)", "y_var", "y_sigma"]
    found = {"y_std": ("y", False), "sd(y)": ("y", False), "y_var": ("y", True), "y_sigma": ("y", False)}
    assert find_noises(columns, ["y", "do"]) == found


def test_they_are_neither_inputs_nor_outputs_and_may_have_gaps(read):
    slopes = np.where(X[:, 1] < 0.7, SLOPES, np.nan)
    more = {"dCD/dalpha": slopes, "dCD/dMach": np.nan, "dCL/dalpha": X[:, 1], "CD_std": 0.01 * X[:, 0], "CL_std": 0.1}
    (level,) = read(TABLE.assign(**more), outputs=["CD", "d*"])
    assert (level.roles.inputs, level.roles.outputs) == (("alpha", "Mach"), ("CD",))
    assert list(level.runs.gradients) == [("CD", "alpha")]
    np.testing.assert_allclose(level.runs.gradients["CD", "alpha"], slopes)
    np.testing.assert_allclose(level.runs.noise["CD"], 0.01 * X[:, 0])
    assert level.unused == {"CL": "ignored", "dCL/dalpha": "a derivative", "CL_std": "noise"}


def test_each_level_has_its_own_columns_in_its_own_spelling(read):
    cheap = TABLE.drop(columns="Mach").assign(dCD_dalpha=SLOPES, CD_var=4.0)
    low, top = read(cheap, TABLE[:10])
    np.testing.assert_allclose(low.runs.gradients["CD", "alpha"], SLOPES)
    assert (low.runs.noise["CD"] == 2).all()
    assert not top.runs.gradients
    assert not top.runs.noise


def test_a_column_named_in_full_keeps_the_role_that_it_is_given(read):
    table = TABLE.assign(dCD_dalpha=SLOPES)
    assert read(table, outputs=["CD,dCD_dalpha"])[0].roles.outputs == ("CD", "dCD_dalpha")
    assert not read(table, ignore=["CL", "dCD*"])[0].runs.gradients
    assert read(table, inputs=["alpha", "Mach"])[0].runs.gradients


def test_a_pressure_gradient_among_the_inputs_stays_one(read):
    table = pd.DataFrame(np.random.default_rng(1).random((30, 3)), columns=["p", "x", "dp/dx"])
    assert read(table.assign(y=table.sum(axis=1)), outputs=["y"], ignore=[])[0].roles.inputs == ("p", "x", "dp/dx")


def test_any_column_can_be_named_as_noise_and_as_the_mesh_size(read):
    table = pd.concat([TABLE.assign(h=0.05)[:8], TABLE.assign(h=0.2), TABLE.assign(h=0.1)[:15]]).assign(scatter=0.5)
    levels = read(table, noise={"*": "scatter"}, mesh_size="h")
    assert [(level.mesh_size, len(level.runs.noise["CD"])) for level in levels] == [(0.2, 30), (0.1, 15), (0.05, 8)]
    levels = read(TABLE, TABLE.assign(h=0.2), TABLE.assign(h=0.1), mesh_size="h")
    assert [level.mesh_size for level in levels] == [None, 0.2, 0.1]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.assign(dCD_dalpha=1.0, **{"dCD/dalpha": 1.0}), "both give the same derivative"),
        (TABLE.assign(CD_std=X[:, 0] - 0.5), 'line .*"CD_std".* cannot be the noise'),
        (TABLE.assign(dCD_dalpha=["diverged", *SLOPES[1:]]), "dCD_dalpha"),
        (TABLE.rename(columns={"alpha": "alpha [deg]"}).assign(**{"dCD/dalpha [1/rad]": 1.0}), "per radian"),
    ],
)
def test_mistakes_name_the_column(read, table, message):
    with pytest.raises(PolyfidError, match=message):
        read(table)
